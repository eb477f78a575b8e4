"""The memory that compiled code shares with the runtime, as indices of 64-bit words.

A compiled task is `status main(thread, frame)`, and a block of a parallel loop is
`status block(thread, captures, index)`. A status other than zero means that the frame says what
went wrong. The header of a frame is followed by the parameters, the results, and a flag for each
site that can warn.
"""

from __future__ import annotations

import struct

from tornado_py.jit.types import Type

WORD = 8

# A frame's header
STATUS = 0  # zero, one more than the number of the site that failed, or PYTHON_ERROR
NUMBERS = 1  # two words, for the site's message
WARNED = 3
HOST = 4  # the Python object that serves requests, or null
THREAD_STATE = 5
POOL = 6
HEADER = 7
PYTHON_ERROR = -1
POLL = -1  # the number of the request that only asks the host whether to carry on

# A thread's record
FRAME = 0
FUEL = 1  # work left until the next look for signals and failures elsewhere
IS_CALLER = 2
THREAD_WORDS = 3
FULL_TANK = 2**27

_FORMATS = {"b8": "?", "f32": "f", "f64": "d", "p64": "q"}
_FORMATS |= {f"i{8 << k}": code for k, code in enumerate("bhiq")}
_FORMATS |= {f"u{8 << k}": code for k, code in enumerate("BHIQ")}


def word_layout(types: list[Type]) -> struct.Struct:
    """Reads or writes values that each lie at the start of their own word."""
    codes = (_FORMATS[f"{t.kind}{t.bits}"] + "x" * (WORD - t.bits // 8) for t in types)
    return struct.Struct("=" + "".join(codes))

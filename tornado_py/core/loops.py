"""The parallel loop marker."""


def prange(*bounds: int) -> range:
    """`range`, with the promise that the iterations do not depend on each other."""
    return range(*bounds)

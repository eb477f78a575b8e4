"""The cache, and tasks among threads, processes and signals."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

import tornado_py as tp
from tornado_py.cli import app
from tornado_py.jit import cache

PROGRAM = """
import sys
import numpy as np
import tornado_py as tp
import helpers

@tp.task
def total(a):
    result = 0.0
    for i in tp.prange(len(a)):
        result += helpers.weigh(a[i])
    return result

print(total(np.ones(10**6)), "numba" in sys.modules, "pyopencl" in sys.modules)
"""
HELPERS = "FACTOR = {}\ndef weigh(x):\n    return x {} FACTOR\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def start(folder, source=None, **env):
    if source:
        (folder / "main.py").write_text(textwrap.dedent(source))
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **env}
    return subprocess.Popen(
        [sys.executable, "main.py"], cwd=folder, env=env, stdout=subprocess.PIPE, text=True
    )


def output(process):
    try:
        text = process.communicate(timeout=200)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return text.split()


def test_the_cache_is_shared_and_never_stale_or_harmful(tmp_path):
    folder = tmp_path / "cache"
    (tmp_path / "main.py").write_text(PROGRAM)

    def run(factor=2, sign="*", count=1, folder=folder):
        (tmp_path / "helpers.py").write_text(HELPERS.format(factor, sign))
        processes = [start(tmp_path, TORNADO_PY_CACHE_DIR=str(folder)) for _ in range(count)]
        return [output(process) for process in processes]

    assert {result[0] for result in run(count=8)} == {"2000000.0"}
    assert run() == [["2000000.0", "False", "False"]]  # a warm start needs no compiler
    assert run(3)[0][0] == "3000000.0"
    assert run(3, "+")[0][0] == "4000000.0"
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-100])
    assert run() == [["2000000.0", "True", "False"]]
    assert run(folder=tmp_path / "main.py" / "cannot be made")[0][0] == "2000000.0"


def test_the_cache_is_bounded_and_clears_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TORNADO_PY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "LIMIT_BYTES", 50_000)
    (tmp_path / "notes.txt").write_text("mine")
    for number in range(200):
        cache.write(cache.key(str(number)), bytes(1000))
    info = json.loads(CliRunner().invoke(app, ["cache", "info", "--json"]).stdout)
    assert 0 < info["bytes"] <= 50_000
    assert cache.read(cache.key("199")) == bytes(1000)
    cleared = json.loads(CliRunner().invoke(app, ["cache", "clear", "--json"]).stdout)
    assert cleared["removed"] == info["entries"]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.large
def test_threads_call_one_task_at_once(device):
    @tp.task(device=device)
    def accumulate(a, step):
        for i in tp.prange(len(a)):
            a[i] += step

    def work(step):
        a = np.zeros(300_000, np.int64)
        for _ in range(50):
            accumulate(a, step)
        return set(a)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {50}, {100}, {150}]


@posix
def test_a_forked_child_runs_tasks_on_its_own_workers(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS.format(2, "*"))
    source = PROGRAM + textwrap.dedent("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(total, [np.ones(10**6), np.ones(10**6, "i4")]), total(np.ones(10**6)))
    """)
    assert output(start(tmp_path, source))[3:] == ["2000000.0"] * 3


@posix
def test_ctrl_c_stops_any_long_task_and_the_next_call_works(tmp_path):
    process = start(tmp_path, """
        import numpy as np
        import tornado_py as tp

        @tp.task
        def counted(out, n):
            x = 0.0
            for i in range(n):
                x = x * 0.5 + i
            out[0] = x

        @tp.task
        def in_lanes(out, n):
            for i in tp.prange(len(out)):
                x = out[i]
                while x < n:
                    x += 1e-3
                out[i] = x

        @tp.task
        def only_in_the_last_block(out, n):
            for i in tp.prange(len(out)):
                for j in range(n * (i == len(out) - 1)):
                    out[i] = out[i] * 0.5 + j

        @tp.task
        def past_a_limit_that_wraps(out, n):
            out[0] = 1
            for i in range(len(out) * (n > 2)):
                first = np.uint32(out[i + 1])
                for j in range(first, first - np.uint32(1)):
                    out[0] = out[0] * 0.5 + j

        for task in (counted, in_lanes, only_in_the_last_block, past_a_limit_that_wraps):
            task(np.zeros(10**5), 0), task(np.zeros(10**5), -(10**14))
            try:
                print("running", flush=True)
                task(np.zeros(10**5), 10**14)
            except KeyboardInterrupt:
                out = np.zeros(10**5)
                task(out, 2)
                print(out.max() > 0, flush=True)
    """)  # fmt: skip
    try:
        for _ in range(4):
            assert process.stdout.readline() == "running\n"
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "True\n"
    finally:
        process.kill()
        process.communicate()


def test_a_task_without_source_runs_as_python_and_says_why():
    scope = {"tp": tp}
    exec("@tp.task\ndef double(a):\n    for i in tp.prange(len(a)):\n        a[i] *= 2", scope)
    a = np.ones(3)
    with pytest.warns(tp.TornadoWarning, match="plain Python, because the source of `double`"):
        scope["double"](a)
    scope["double"](a)
    assert a.tolist() == [4, 4, 4]


def test_a_task_in_a_notebook_is_compiled(tmp_path):
    source = """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_cell("import math, numpy as np, tornado_py as tp")
        shell.run_cell("def root(x):\\n    return math.sqrt(x)")
        shell.run_cell("%time pass\\n@tp.task\\ndef f(a):\\n    a[:] = root(a[0])\\n    a *= 1")
        shell.run_cell("a = np.full(9, 4.0); f(a); print(a[0], 'vectorised' in f.explain(a))")
    """
    assert output(start(tmp_path, source, IPYTHONDIR=str(tmp_path)))[-2:] == ["2.0", "True"]


def test_a_file_edited_after_its_import_is_not_mistaken_for_it(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS.format(2, "*"))
    edit = f"import helpers\nopen('helpers.py', 'w').write({HELPERS.format(2, '+')!r})\n"
    assert output(start(tmp_path, edit + PROGRAM.replace("10**6", "10")))[0] == "20.0"


def test_the_jit_can_be_turned_off_for_debugging(monkeypatch):
    monkeypatch.setenv("TORNADO_PY_DISABLE_JIT", "1")
    assert tp.task(lambda a: sorted(a)).on("opencl")(np.array([2, 1])) == [1, 2]

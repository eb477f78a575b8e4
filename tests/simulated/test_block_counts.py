import numpy as np

from tornado_py.devices.executable import Executable, Host
from tornado_py.devices.memory import Journal
from tornado_py.devices.platform import Platform
from tornado_py.jit.codegen.target import Target, host_target
from tornado_py.jit.passes.counting import count_blocks, counted_nodes, read_counts
from tornado_py.jit.pipeline import analyse, for_cpu
from tornado_py.jit.program import Options


def collatz(starts, steps):
    longest = 0
    for i in range(starts.shape[0]):
        n, count = starts[i], 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            count += 1
        if count > 20:
            steps[i] = count
        longest = max(longest, count)
    return longest


def counted(args, threads):
    program = analyse(collatz, args, Options())
    code = Executable(for_cpu(count_blocks(program), host_target()))
    pool = Platform.detect().cpu.pool(threads).address
    result, *counters = code.run(args, Host(code, Journal()), pool)
    return result, read_counts(program.body, counted_nodes(program.body), counters)


def test_counts_are_exact_with_any_number_of_threads():
    starts = np.arange(1, 3000)
    expected = np.zeros_like(starts)
    longest = collatz(starts, expected)
    lengths = [collatz(starts[k : k + 1], np.zeros(1, int)) for k in range(len(starts))]
    taken = int(np.count_nonzero(expected))
    for threads in (1, 3):
        steps = np.zeros_like(starts)
        result, counts = counted((starts, steps), threads)
        assert result == longest and np.array_equal(steps, expected)
        # The body of a while loop includes the test that ends it.
        wanted = {1, len(starts), sum(lengths) + len(starts), taken, len(starts) - taken}
        assert wanted <= set(counts.values())


def test_a_counting_kernel_is_still_threaded_and_vectorised():
    starts = np.arange(1, 3000)
    program = count_blocks(analyse(collatz, (starts, starts.copy()), Options()))
    lowered = for_cpu(program, Target("x86_64", "generic", "+avx2"))
    loops = [node.attr for node in lowered.body.walk() if node.op == "loop"]
    assert any(info.threaded for info in loops) and any(info.lanes for info in loops)

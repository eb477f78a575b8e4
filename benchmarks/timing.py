"""Times several ways of doing one thing, interleaved, so that noise hits all alike."""

import math
import time

_SETTLE = 0.03  # seconds for the previous contender's threads to stop spinning


def best_times(actions, rounds=5, burst=0.02, prepare=lambda name: None, settle=_SETTLE):
    """The shortest time of one call for each action, over bursts that take turns."""
    best = dict.fromkeys(actions, math.inf)
    for _ in range(rounds):
        for name, action in actions.items():
            time.sleep(settle)
            prepare(name)
            action()
            calls = 1 if best[name] == math.inf else max(1, min(int(2e-4 / best[name]), 1000))
            end = time.perf_counter() + burst
            while (start := time.perf_counter()) < end:
                for _ in range(calls):
                    action()
                best[name] = min(best[name], (time.perf_counter() - start) / calls)
    return best


def geometric_mean(ratios):
    ratios = list(ratios)
    return math.exp(sum(map(math.log, ratios)) / len(ratios)) if ratios else math.nan

import numpy as np
import pytest

from tornado_py.explore.arrivals import read_trace


def on(device, rounds=400, workload="mine.py:simple", **more):
    return {"workload": workload, "parameters": {"device": device, "rounds": rounds}, **more}


def only_row(lab, folder, **settings):
    lab.out = lab.folder / folder
    lab.write(**settings).run()
    (row,) = lab.rows()
    return {
        key: float(value)
        for key, value in row.items()
        if value[:1].isdigit() and "version" not in key and key != "machine"
    }


def test_applications_overlap_on_different_devices_and_queue_on_one(lab):
    alone = only_row(lab, "alone", **on("gpu"))["seconds"]
    mix = {"a": on("gpu"), "b": on("gpu")}
    queued = only_row(lab, "queued", mix=mix)
    assert queued["a.latency_max"] == pytest.approx(alone, rel=0.05)
    assert queued["b.latency_max"] == pytest.approx(2 * alone, rel=0.05)
    apart = only_row(lab, "apart", mix=mix | {"b": on("gpu:1")}, hardware={"gpu.count": 2})
    assert apart["seconds"] == pytest.approx(alone, rel=0.05)
    assert apart["peak_watts"] > 1.5 * queued["peak_watts"]


def test_applications_share_one_budget(lab):
    mix = {"a": on("gpu", count=3), "b": on("cpu:big", count=3)}
    free = only_row(lab, "free", mix=mix)
    held = only_row(lab, "held", mix=mix, policies="powerbudget", budgets=2)
    assert free["peak_watts"] > 2 >= held["peak_watts"]
    assert held["seconds"] > free["seconds"]
    assert held["frames"] == 6


def test_periodic_frames_idle_between_arrivals_or_fall_behind(lab):
    easy = only_row(lab, "easy", **on("gpu", count=5, arrivals={"period": 0.1}))
    assert (easy["fps"], easy["misses"]) == (pytest.approx(10), 0)
    service = easy["latency_max"]
    hard = only_row(lab, "hard", **on("gpu", count=5, arrivals={"period": service / 2}))
    assert (hard["latency_max"], hard["misses"]) == (pytest.approx(3 * service), 5)


def test_random_arrivals_follow_their_rate_and_seed(lab):
    settings = on("gpu", 1, count=200, arrivals={"rate": 50}) | {"seeds": [0, 1]}
    lab.write(**settings).run()
    rates = lab.column("fps")
    assert rates[0] != rates[1]
    assert np.allclose(rates, 50, rtol=0.25)
    assert only_row(lab, "again", **settings | {"seeds": 1})["fps"] == rates[1]


def test_a_trace_gives_the_arrivals_beside_a_workload_that_is_computed(lab):
    (lab.folder / "bursts.txt").write_bytes(b"\xef\xbb\xbf# seconds\r\n0.5\r\n0.5\r\n\r\n1\r\n")
    service = only_row(lab, "alone", **on("gpu"))["seconds"]
    mix = {
        "bursty": on("gpu", arrivals={"trace": "bursts.txt"}, deadline=1.5 * service),
        "steady": {
            "workload": "mine.py:takes_the_runtime",
            "count": 4,
            "arrivals": {"period": 0.2},
        },
    }
    row = only_row(lab, "mix", mix=mix)
    assert (row["bursty.frames"], row["bursty.misses"], row["steady.misses"]) == (3, 1, 0)
    assert row["seconds"] == pytest.approx(1 + service)
    assert 0.6 < row["steady.taken"] < 0.61


def test_one_failing_application_fails_the_trial(lab):
    (failed,) = lab.write(mix={"a": on("gpu"), "b": on("fpga")}).run(status=1)["failed"]
    assert "there is no device `fpga`" in failed["error"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n0,5\n", "line 2: expected seconds"),
        ("2\n1\n", "earlier"),
        ("nan", "expected"),
        ("", "from 1"),
    ],
)
def test_a_bad_trace_names_its_cause(tmp_path, text, cause):
    (tmp_path / "trace.txt").write_text(text)
    with pytest.raises(Exception, match=cause):
        read_trace(tmp_path / "trace.txt")

import re
from pathlib import Path

import pytest

import tornado_py as tp

BOARDS = tp.Platform.boards()
XU3 = BOARDS["odroid-xu3"].read_text()
EXTENDS = "version: 1\nextends: rk3588\n"


def test_shipped_boards_have_their_devices():
    assert {name: [d.id for d in tp.Platform.load(name).devices] for name in BOARDS} == {
        "jetson-orin": ["cpu", "gpu"],
        "odroid-xu3": ["cpu", "cpu:big", "cpu:little", "gpu"],
        "omap4": ["cpu", "dsp"],
        "rk3588": ["cpu", "cpu:big", "cpu:little", "gpu"],
        "vck190": ["cpu", "fpga"],
        "zcu102": ["cpu", "fpga", "fft"],
    }


@pytest.mark.parametrize("name", BOARDS)
def test_every_number_has_a_source_or_is_an_estimate(name):
    text = BOARDS[name].read_text()
    sources = re.findall(r"^# (\[\w+\])", text, re.MULTILINE)
    numbers = re.findall(r"^ *(?!version)(?:points:|\w+: [\d.]).*", text, re.MULTILINE)
    assert len(numbers) > 20
    for line in numbers:
        comment = line.partition("#")[2]
        assert "estimate" in comment or any(source in comment for source in sources), line


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cores: 4", "cores: -1", "`clusters.big.cores`: should be greater than or equal to 1"),
        ("cores: 4", "cores: yes", "`clusters.big.cores`: should be a number"),
        ("cores: 4", "coers: 4", "`clusters.big`: there is no key `coers`"),
        ("cores: 4", "cores: 4\n    cores: 2", "repeats `cores`"),
        ("  lanes: 43", "", "`gpu.lanes`: this key is required"),
        ("idle_watts: 0.12", "idle_watts: 0,12", "`gpu.idle_watts`: should be a valid number"),
        ("idle_watts: 0.12", "idle_watts: .nan", "`gpu.idle_watts`"),
        ("[177, 0.8125]", "[177, 812.5]", "`gpu.points.0.1`: should be in volts"),
        ("[177, 0.8125]", "[1.77, 0.8125]", "`gpu.points.0.0`: should be in MHz"),
        ("[177, 0.8125]", "177, 0.8125", "`gpu.points`: should be [[MHz, volts], ...]"),
        ("version: 1", "version: 1\nextend: rk3588", "name, extends, base_watts"),
        (XU3, EXTENDS + "gpu: none", "`gpu`: should be a mapping of keys to values, or `null`"),
        (XU3, EXTENDS + "clusters: {Big: {cores: 2}}", "there is no cluster `Big`"),
        (XU3, "version: 1\nextends: absent.yaml", "`extends` absent.yaml: "),
        (XU3, "version: 1\nextends: mine.yaml", "in a circle"),
        ("[177, 0.8125]", "[999, 0.8125]", "`gpu.points`: frequencies should rise"),
        ("limit_celsius: 110", "limit_celsius: 50", "`thermal`: limit_celsius should be above"),
        ("version: 1", "version: 2", "`version`: should be 1"),
        ("version: 1", "version: 1\nextends: pi", "`extends`: there is no board `pi`"),
        ("version: 1", "version: 1\ntasks: {f: {dsp: {seconds: 1}}}", "`tasks.f.dsp`"),
        ("version: 1", "version: [1", "expected ',' or ']'"),
        ("name: odroid-xu3", "name: !!python/name:os.getcwd", "could not determine a constructor"),
        (XU3, "", "should be a mapping"),
    ],
    ids=range(23),
)
def test_an_error_names_file_key_and_cause(tmp_path, old, new, message):
    path = tmp_path / "mine.yaml"
    path.write_text(XU3.replace(old, new, 1))
    with pytest.raises(tp.DeviceError) as error:
        tp.Platform.load(path)
    assert str(path) in str(error.value) and message in str(error.value)


def test_an_unknown_board_lists_the_known_ones():
    with pytest.raises(tp.DeviceError, match=r"no board `odroid`.*odroid-xu3"):
        tp.Runtime("odroid")
    with pytest.raises(tp.DeviceError, match=r"absent\.yaml.*No such file"):
        tp.Runtime("absent.yaml")


def test_a_file_can_extend_a_shipped_board(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("version: 1\nextends: rk3588\ngpu: null\nclusters: {big: {cores: 2}}")
    cores = {device.id: device.cores for device in tp.Platform.load(str(path)).devices}
    assert cores == {"cpu": 6, "cpu:big": 2, "cpu:little": 4}


def test_a_file_can_extend_another_from_where_it_lies(tmp_path):
    (tmp_path / "bases").mkdir()
    (tmp_path / "bases/first.yaml").write_text(EXTENDS + "gpu: null")
    second, mine = tmp_path / "bases/second.yaml", tmp_path / "mine.yaml"
    second.write_text("version: 1\nextends: first.yaml\nclusters: {big: {cores: 2}}")
    mine.write_text("version: 1\nextends: bases/second.yaml\nclusters: {little: {cores: 1}}")
    assert [device.cores for device in tp.Platform.load(mine).devices] == [3, 2, 1]
    second.write_text("version: 1\nextends: first.yaml\nbase_watts: -1")
    with pytest.raises(tp.DeviceError, match=r"which extends .*second\.yaml.*`base_watts`"):
        tp.Platform.load(mine)
    second.write_text("version: 1\nextends: ../mine.yaml")
    with pytest.raises(tp.DeviceError, match="in a circle"):
        tp.Platform.load(mine)


def test_the_boards_in_the_manual_load(tmp_path):
    page = (Path(__file__).parents[2] / "docs/boards.md").read_text(encoding="utf-8")
    complete, extending = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    for text, devices in ((complete, 1), (extending, 4)):
        (tmp_path / "board.yaml").write_text(text, encoding="utf-8")
        assert len(tp.Platform.load(tmp_path / "board.yaml").devices) == devices


def test_counts_copy_accelerators_and_drop_clusters():
    board = tp.Platform.load("odroid-xu3", gpu={"count": 2}, clusters={"big": {"cores": 0}})
    assert [(device.id, device.cores) for device in board.devices] == [
        ("cpu", 4),
        ("gpu", 1),
        ("gpu:1", 1),
    ]
    assert board.idle_watts == pytest.approx(0.014 + 2 * 0.12 + 0.047)

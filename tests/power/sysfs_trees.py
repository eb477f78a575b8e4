"""Imitations of Linux's attribute files."""


def write(root, folder, **files):
    path = root / folder
    path.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (path / name).write_text(f"{value}\n")
    return path


def clocks(root):
    """A cluster of two cores, and a GPU."""
    write(root, "sys/devices/system/cpu", online="0-1")
    cpu = write(
        root,
        "sys/devices/system/cpu/cpufreq/policy0",
        affected_cpus="0 1",
        scaling_available_frequencies="1400000 200000 800000 ",
        scaling_min_freq=200000,
        scaling_max_freq=800000,
    )
    gpu = write(
        root,
        "sys/class/devfreq/fb000000.gpu",
        available_frequencies="300000000 600000000",
        min_freq=300000000,
        max_freq=600000000,
    )
    return cpu, gpu


def limits(folder):
    return tuple(int(next(folder.glob(f"*{end}_freq")).read_text()) for end in ("min", "max"))

"""Runs the three example experiments, and prints their findings as tables. All are simulated."""

import argparse
import csv
from pathlib import Path
from statistics import geometric_mean

from tornado_py.explore.campaign import run_experiment
from tornado_py.explore.experiment import Experiment

EXAMPLES = Path(__file__).parents[1] / "examples"
SHOWN_BUDGETS = (1, 2, 4, 8)


def table(headings, rows):
    for cells in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(cells), "|")
    print()


def budget_sweep(rows):
    def curve(policy, metric):
        return {float(r["budget"]): float(r[metric]) for r in rows if r["policy"] == policy}

    def against_dvfs(policy, metric):
        ours, base = curve(policy, metric), curve("dvfs", metric)
        return f"{geometric_mean(ours[watts] / base[watts] for watts in base):.2f}x"

    table(
        ["Policy", *(f"fps at {watts} W" for watts in SHOWN_BUDGETS), "Speed", "Energy"],
        [
            [
                f"`{policy}`",
                *(f"{curve(policy, 'fps')[watts]:.0f}" for watts in SHOWN_BUDGETS),
                *(against_dvfs(policy, metric) for metric in ("fps", "joules_per_frame")),
            ]
            for policy in dict.fromkeys(row["policy"] for row in rows)
        ],
    )
    print(f"Trials over their budget: {sum(row['over_budget'] == 'True' for row in rows)}\n")


def one_watt(rows):
    picked = [next(r for r in rows if role in r["role"]) for role in ("baseline", "chosen")]
    table(
        ["Configuration", "fps", "Mean W", "Peak W", "mJ a frame", "ATE, mm"],
        [
            [
                row["role"],
                f"{float(row['fps']):.0f}",
                *(f"{float(row[name]):.2f}" for name in ("mean_watts", "peak_watts")),
                *(f"{1e3 * float(row[name]):.1f}" for name in ("joules_per_frame", "ate_m")),
            ]
            for row in picked
        ],
    )
    base, best = picked
    speed, power = (float(best[name]) / float(base[name]) for name in ("fps", "mean_watts"))
    settings = {key: value for key, value in best.items() if "." in key and "version" not in key}
    print(f"{speed:.1f}x faster at {1 / power:.1f}x less power: {best['policy']}, {settings}\n")


def gpu_against_fpga(rows):
    table(
        ["Detector", "Device", "ms a frame", "Mean W", "mJ a frame"],
        [
            [
                row["parameters.detector"],
                f"`{row['board']}` {row['policy']}",
                f"{1e3 * float(row['seconds_per_frame']):.2f}",
                f"{float(row['mean_watts']):.1f}",
                f"{1e3 * float(row['joules_per_frame']):.1f}",
            ]
            for row in rows
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the results, to resume from")
    parser.add_argument("--depth", type=Path, help="a TUM or ICL-NUIM folder")
    parser.add_argument("--images", type=Path, help="a EuRoC folder")
    args = parser.parse_args()
    for show, data in (
        (gpu_against_fpga, args.images),
        (budget_sweep, args.depth),
        (one_watt, args.depth),
    ):
        experiment, out = (
            Experiment(EXAMPLES / f"{show.__name__}.yaml", data),
            args.out / show.__name__,
        )
        run_experiment(experiment, out, searching=show is one_watt)
        print(f"{experiment.name}, on {data or 'built-in data'}\n")
        with (out / "results.csv").open(newline="", encoding="utf-8") as file:
            show(list(csv.DictReader(file)))


if __name__ == "__main__":
    main()

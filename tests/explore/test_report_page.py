import html
import os
import re
import shutil
import subprocess

import pytest

ODD = "=1+1</script><img src=x onerror=document.title=1><b>&amp; %{x} $a$"


@pytest.fixture
def odd_lab(lab):
    lab.write(
        name=ODD,
        workload="mine.py:oddly_named",
        parameters={"name": ODD},
        policies=[{"name": "powerbudget", "label": ODD}, {"name": "dvfs", "label": "@dvfs"}],
        budgets=[0.01, 2, 4],
    ).run()
    return lab


def test_names_stay_text_in_the_table(odd_lab):
    rows = odd_lab.rows()
    assert {row["policy"] for row in rows} == {"'" + ODD, "'@dvfs"}
    assert rows[1]["'" + ODD] == rows[1]["parameters.name"] == "'" + ODD
    assert (rows[1]["negative"], rows[1]["workload.fps"]) == ("-1.5", "3")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_draws_offline_and_names_stay_text(odd_lab, tmp_path):
    page = shutil.move(odd_lab.out / "report.html", tmp_path / "alone.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom "
    flags += "--disable-background-networking --disable-component-update --enable-logging=stderr"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = subprocess.run(
        ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()],
        capture_output=True,
        env={name: value for name, value in os.environ.items() if name != "TMPDIR"},
        encoding="utf-8",
        timeout=120,
    )
    assert "CONSOLE" not in browser.stderr  # where errors and refused requests would show
    dom = re.sub(r"<script>.*?</script>", "", browser.stdout, flags=re.DOTALL)
    bare = re.sub(r'="[^"]*"', "", dom)
    assert "<img" not in bare and "<b>" not in bare
    texts = list(map(html.unescape, re.findall(r"<text[^>]*>([^<]*)</text>", bare)))
    assert texts.count(ODD) == 3  # the policy in two legends, and the task in the timeline's
    assert {
        "Frames a second (simulated)",
        "Joules a frame (simulated)",
        "Pareto front",
        "Watts (simulated)",
    } <= set(texts)
    assert any(text.startswith("Budget, ") for text in texts)
    assert dom.count("<tr data-trial") == 6 and dom.count("BudgetError") == 2
    assert html.unescape(re.search("<title>(.*?)</title>", dom)[1]) == ODD

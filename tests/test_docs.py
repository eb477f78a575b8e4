"""The manual's Python runs as it is, and its links lead somewhere."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tornado_py as tp

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
SAVED = "version: 1\nworkload: slam\nparameters: {volume_resolution: 64}\n"


def code_of(page):
    text = page.read_text(encoding="utf-8")
    return "\n".join(re.findall(r"(?<!hardware -->\n)```python\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, request):
    code = code_of(page)
    if 'device="opencl"' in code:
        request.getfixturevalue("opencl")
    if "import " not in code:  # such pages go on from the README's example
        code = code_of(README) + code
    saved = tmp_path / "results" / "one_watt" / "configuration.yaml"
    saved.parent.mkdir(parents=True)
    saved.write_text(SAVED, encoding="utf-8")
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True, timeout=200)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text(encoding="utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("name", tp.__all__)
def test_every_public_name_has_a_docstring(name):
    obj = getattr(tp, name)
    members = inspect.getmembers(obj) if inspect.isclass(obj) else []
    own = [
        member
        for key, member in members
        if not key.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    ]
    assert [thing for thing in [obj, *own] if not inspect.getdoc(thing)] == []


def test_editors_see_a_tasks_signature():
    def blur(src, dst, radius: int = 2) -> None:
        """Blurs."""

    task = tp.task(blur)
    assert inspect.signature(task) == inspect.signature(blur)
    assert task.__doc__ == task.on("cpu").__doc__ == "Blurs."

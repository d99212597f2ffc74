"""The manual's examples run, and its links lead somewhere. Blocks marked `py` need user files."""

import re
import tomllib
from pathlib import Path

import pytest

from labelgap.pipeline.methods import resolve_method
from labelgap.pipeline.spec import Spec, SpecFile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)


def test_spec_examples(page):
    for example in blocks(page, "toml"):
        given = {"name": "example", "datasets": ["x"], "methods": {"wsml": {}}}
        file = SpecFile(Spec.model_validate(given | tomllib.loads(example)), page, example)
        for name, table in file.spec.methods.items():
            assert "my_module" in (table.learner or "") or resolve_method(file, name)[1]


def test_links(page):
    for target in re.findall(r"]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

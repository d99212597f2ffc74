"""The manual's examples run, what it names exists, and its links lead somewhere.

installed.py runs the README's commands and the examples that need a server, and cluster/run.sh
those of Ray.
"""

import re
import shutil
import tomllib
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import typer
from manual import PAGES, README, ROOT, blocks, commands, needs_a_server, read
from typer.testing import CliRunner

from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline.cli import app
from labelgap.pipeline.methods import resolve_method
from labelgap.pipeline.spec import Spec, SpecFile

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
COMMANDS = typer.main.get_command(app)
SERVING = ("sweep", "report", "ui")


def users_data(request):
    """Make the files and variables that data.md takes for granted."""
    request.getfixturevalue("real_data")
    Path("my/folder").mkdir(parents=True)
    arff = "@relation 'r: -C 1'\n@attribute y {0,1}\n@attribute x numeric\n@data\n0,1\n1,2\n"
    for name in ("data", "folder/x-train", "folder/x-test"):
        Path(f"my/{name}.arff").write_text(arff)
    Path("visits.csv").write_text("patient,note,age,flu,cold\n1,a,30,1,0\n2,b,41,0,1\n")
    return {"frame": pd.DataFrame({"age": [30, 41], "dx_flu": [1, 0]})}


def users_tickets(_):
    tickets = pd.read_csv("tickets.csv", nrows=100).assign(note="")
    return {"frame": tickets, "new_frame": tickets}


def users_results(_):
    shutil.copytree(ROOT / "tests/fixtures/sweep-format-1", "results/demo")
    return {}


GIVEN = {"results.md": users_results, "data.md": users_data, "filling.md": users_tickets}


@each_page
@patch.dict(METRICS)  # An example registers one more.
def test_commands_and_python_examples(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    for arguments in commands(read(page)):
        if page != README and arguments[0] not in SERVING:
            result = CliRunner().invoke(app, arguments)
            assert result.exit_code == 0, result.output
    names = GIVEN[page.name](request) if page.name in GIVEN else {}
    for example in blocks(read(page), "py|python"):
        if not needs_a_server(example):
            exec(example, names)


@each_page
def test_spec_examples(page):
    for example in blocks(read(page), "toml"):
        given = {"name": "example", "datasets": ["x"], "methods": {"wsml": {}}}
        file = SpecFile(Spec.model_validate(given | tomllib.loads(example)), page, example)
        for name, table in file.spec.methods.items():
            assert "my_module" in (table.learner or "") or resolve_method(file, name)[1]


def options_of(*commands):
    return {"--help"} | {name for each in commands for p in each.params for name in p.opts}


@each_page
def test_the_commands_options_and_targets_that_it_names_exist(page):
    text = re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)
    lines = "".join(blocks(read(page), "sh")).splitlines()
    benchmarks = "".join(map(read, ROOT.glob("benchmarks/*.py")))
    for code in [*re.findall(r"`([^`]+)`", text), *(line.partition("#")[0] for line in lines)]:
        options = set(re.findall(r"--[a-z][a-z-]*", code))
        if named := re.match(r"labelgap ([a-z]+)", code):
            assert options <= options_of(COMMANDS.commands[named[1]]), code
        elif named := re.match(r"make ([a-z-]+)", code):
            assert named[1] in re.search(r"\.PHONY:(.*)", read(ROOT / "Makefile"))[1].split()
        elif code.startswith("--"):
            others = options - options_of(COMMANDS, *COMMANDS.commands.values())
            assert all(f'"{name}"' in benchmarks or name == "--tmux" for name in others), code


@each_page
def test_the_source_files_that_it_names_exist(page):
    folders = r"\.ci|\.src|algorithms|benchmarks|cluster|data|pipeline|tests"
    for name in re.findall(rf"`((?:{folders})/[\w./]*)`", read(page)):
        assert (ROOT / name).exists(), name


@each_page
def test_links(page):
    for target in re.findall(r"]\((?!https?:)([^)]+)\)", read(page)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = re.findall(r"\((docs/.*?\.md)\)", read(README).partition("## Manual")[2])
    assert {ROOT / name for name in listed} == set(PAGES) - {README}


def test_the_readme_has_its_figures_from_the_pages_that_it_links():
    section = read(README).partition("## Measured")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| \[.*?\]\(([^)#]+).*\|(.*)\|$", section, re.MULTILINE)
    assert rows
    figure = r"\d+(?:\.\d+)?[%×]?"
    for page, result in rows:
        assert set(re.findall(figure, result)) <= set(re.findall(figure, read(ROOT / page))), page

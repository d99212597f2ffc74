"""What pyproject.toml declares agrees with the code and with the files beside it."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import yaml
from manual import ROOT, read
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]
NEEDED = {Requirement(line).name for line in PROJECT["dependencies"]}


def imported_modules():
    for pattern in ("algorithms/**/*.py", "pipeline/**/*.py", ".src/labelgap/*.py"):
        for path in ROOT.glob(pattern):
            for node in ast.walk(ast.parse(read(path))):
                if isinstance(node, ast.Import):
                    yield from (alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module


def test_the_dependencies_are_what_the_code_imports():
    modules = {name.partition(".")[0] for name in imported_modules()}
    known = packages_distributions()
    providers = {
        module: set(map(canonicalize_name, known[module]))
        for module in modules - sys.stdlib_module_names - {"labelgap"}
    }
    assert not [module for module, names in providers.items() if not names & NEEDED]
    assert not NEEDED.difference(*providers.values())


def test_every_dependency_is_pinned():
    pinned = {Requirement(line).name for line in read(ROOT / "constraints.txt").splitlines()}
    assert not NEEDED - pinned


def test_the_citation_and_the_changelog_have_the_version():
    assert yaml.safe_load(read(ROOT / "CITATION.cff"))["version"] == PROJECT["version"]
    assert f"## {PROJECT['version']}" in read(ROOT / "CHANGELOG.md")

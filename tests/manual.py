"""The manual's pages, and the examples on them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text, re.DOTALL)


def commands(text):
    """Return the arguments of each `labelgap` command in the shell blocks."""
    lines = "".join(blocks(text, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("labelgap ")]


def needs_a_server(example):
    return "ray_actors" in example or "import mlflow" in example

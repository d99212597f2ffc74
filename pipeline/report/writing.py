"""Write a folder's report.html, and its tables and figures under report/."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from labelgap.pipeline.fingerprints import digest, installation
from labelgap.pipeline.folder import DETAILS, EXPORTS, PROVENANCE, REPORT, RESULTS, replacing
from labelgap.pipeline.report import blocks
from labelgap.pipeline.report.blocks import Plot, Section, Table
from labelgap.pipeline.report.study import Study, read_study

Map: TypeAlias = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Like `map`, but it may start on the items elsewhere before their results are asked for."""

_MANIFEST = "manifest.json"
_ROWS_SHOWN = 1000


def report_digest(folder: Path) -> str:
    """Digest all that decides the report."""
    paths = [folder / name for name in (RESULTS, DETAILS, PROVENANCE)]
    inputs = [path.read_bytes() for path in paths if path.is_file()]
    return digest([installation(), *(hashlib.sha256(data).hexdigest() for data in inputs)])


def report_files(folder: Path) -> list[Path]:
    """Return the files of the last report. Others that the user has put among them are left out."""
    exports = folder / EXPORTS
    names = set(_manifest(folder).get("files", []))
    ours = (path for path in exports.glob("*/*") if path.relative_to(exports).as_posix() in names)
    return [folder / REPORT, *sorted(ours)]


def start_report(folder: Path, parallel_map: Map) -> Callable[[], None]:
    """Start drawing a report that is not up to date, and return the function that finishes it."""
    manifest = _manifest(folder)
    is_whole = sum(p.exists() for p in report_files(folder)) == len(manifest.get("files", [])) + 1
    if is_whole and manifest.get("digest") == report_digest(folder):
        return lambda: None
    return _start(folder, parallel_map)


def write_report(folder: Path) -> None:
    _start(folder, map)()


def _start(folder: Path, parallel_map: Map) -> Callable[[], None]:
    # First, because a running sweep may replace the inputs meanwhile.
    inputs, study = report_digest(folder), read_study(folder)
    from labelgap.pipeline.report import exports  # Matplotlib takes a second to import.

    page = _contents(study)
    plots = [block for block in page.walk() if isinstance(block, Plot)]
    return partial(_finish, folder, inputs, page, iter(parallel_map(exports.render, plots)))


def _finish(folder: Path, inputs: str, page: Section, drawings: Iterator[dict[str, bytes]]) -> None:
    from labelgap.pipeline.report.exports import TABLE_FORMATS

    files, images = {}, {}
    stems: dict[int, str] = {}
    for block in page.walk():
        if isinstance(block, Table):
            stem = stems[id(block)] = _free_name(f"tables/{_slug(block.name)}", stems.values())
            for kind, write in TABLE_FORMATS.items():
                files[f"{stem}.{kind}"] = write(block).encode()
        elif isinstance(block, Plot):
            stem = stems[id(block)] = _free_name(f"figures/{_slug(block.name)}", stems.values())
            drawn = next(drawings)
            images[id(block)] = base64.b64encode(drawn.pop("svg")).decode()
            files |= {f"{stem}.{kind}": contents for kind, contents in drawn.items()}

    for outdated in report_files(folder)[1:]:
        outdated.unlink()
    for name, contents in files.items():
        (folder / EXPORTS / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / EXPORTS / name).write_bytes(contents)
    manifest = json.dumps({"digest": inputs, "files": list(files)}, indent=1)
    texts = {REPORT: _html(page, images, stems), f"{EXPORTS}/{_MANIFEST}": manifest}
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def _contents(study: Study) -> Section:
    from labelgap.pipeline.report.sections.answer import answer
    from labelgap.pipeline.report.sections.labels import labels
    from labelgap.pipeline.report.sections.orders import orders
    from labelgap.pipeline.report.sections.parameters import parameters
    from labelgap.pipeline.report.sections.ranks import ranks
    from labelgap.pipeline.report.sections.record import problems, setting
    from labelgap.pipeline.report.sections.scores import recovery_and_time, scores

    on_tests = (ranks, scores, recovery_and_time, orders, labels) if study.datasets else ()
    parts = (answer, *on_tests, parameters, problems, setting)
    return Section(study.spec["name"], [part(study) for part in parts])


def _html(page: Section, images: dict[int, str], stems: dict[int, str]) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(blocks.__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__.lower()
    templates.filters["image"] = lambda plot: images[id(plot)]
    templates.filters["file"] = lambda block: f"{EXPORTS}/{stems[id(block)]}"
    templates.tests["filled"] = lambda section: any(True for _ in section.walk())
    return templates.get_template("page.html").render(page=page, rows_shown=_ROWS_SHOWN)


def _manifest(folder: Path) -> dict[str, list[str] | str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / EXPORTS / _MANIFEST).read_bytes()))
    return {}


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:60]


def _free_name(wanted: str, taken: Collection[str]) -> str:
    name, copies = wanted, 1
    while name in taken:
        copies += 1
        name = f"{wanted}-{copies}"
    return name

"""Which attributes of an ARFF file are labels: Mulan's XML file or MEKA's -C option says."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from defusedxml import ElementTree

from labelgap.algorithms.labels import name_labels
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.files import read_bytes, unpacked_name
from labelgap.pipeline.readers.table import DeclaredLabels, first_or_last

_MEKA_COUNT = re.compile(r"(?:^|[\s:])-C\s+([+-]?[0-9]{1,9})(?![0-9])")
_SPLIT_WORDS = {"train", "training", "test", "testing", "sparse"}


def find_labels(path: Path, relation: str, names: list[str]) -> DeclaredLabels:
    """Prefer an XML file named like the data, then -C, then any other XML file that fits.

    XML comes first because Mulan's files can carry a stale -C from an earlier life in MEKA.
    """
    beside = sorted(file for file in path.parent.glob("*.[xX][mM][lL]") if file.is_file())
    title = _title(path)
    namesakes = [file for file in beside if _title(file) == title]
    if declared := _agreed({file: _read_xml(file) for file in namesakes}, path):
        _check_present(declared, names, namesakes[0], path)
        return declared

    fitting = {}
    for file in beside:
        # Another dataset's broken file is no concern of this one.
        with suppress(InputError):
            if (declared := _read_xml(file)) and set(declared.names) <= set(names):
                fitting[file] = declared
    related = {file: found for file, found in fitting.items() if _is_related(file, path)}
    if declared := _agreed(related, path):
        return declared
    if count := _MEKA_COUNT.search(relation):
        return DeclaredLabels(first_or_last(names, int(count[1]), f"{path}: -C {count[1]}"))
    if declared := _agreed(fitting, path):
        return declared
    raise InputError(
        f"{path} does not say which attributes are labels: no Mulan XML file beside it lists them, "
        "and its @relation has no MEKA option such as -C 6. Add either, or give `labels`."
    )


def _title(path: Path) -> list[str]:
    """Return the words of a file's name, less those that tell a dataset's parts apart."""
    words = re.findall(r"[^\W_]+", unpacked_name(path).stem)
    return [word for word in words if word not in _SPLIT_WORDS]


def _is_related(xml: Path, arff: Path) -> bool:
    """One title starts with the other, as in enron.xml and enron-fold1.arff, or is generic."""
    words = [word for word in _title(xml) if word != "labels"]
    return all(ours == theirs for ours, theirs in zip(words, _title(arff), strict=False))


def _agreed(candidates: Mapping[Path, DeclaredLabels | None], path: Path) -> DeclaredLabels | None:
    found = {file: declared for file, declared in candidates.items() if declared}
    if len({frozenset(declared.names) for declared in found.values()}) > 1:
        raise InputError(
            f"{path}: {' and '.join(file.name for file in found)} list different labels for it. "
            "Keep one of them, or give `labels`."
        )
    return next(iter(found.values()), None)


def _check_present(declared: DeclaredLabels, names: list[str], xml: Path, arff: Path) -> None:
    if absent := sorted(set(declared.names).difference(names)):
        listed = name_labels(range(len(absent)), absent)
        raise InputError(f"{xml} lists labels that are not attributes of {arff}: {listed}.")


def _read_xml(path: Path) -> DeclaredLabels | None:
    """Return the labels of a Mulan file, or None for XML of another kind."""
    content = read_bytes(path)
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not plain, well-formed XML: {error}.") from error
    if root.tag.rpartition("}")[2] != "labels":
        return None
    labels = root.findall(".//{*}label")
    if not labels or any(label.get("name") is None for label in labels):
        raise InputError(f'{path} must list each label as <label name="..."/>.')
    hierarchy = tuple(
        (parent.get("name"), child.get("name"))
        for parent in labels
        for child in parent
        if child.tag.rpartition("}")[2] == "label"
    )
    return DeclaredLabels([label.get("name") for label in labels], hierarchy)

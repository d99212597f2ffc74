"""Tell from their names which variables hold the features and the labels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from labelgap.pipeline.errors import InputError
from labelgap.pipeline.readers.arrays.variables import CELLS, TEXT, Variable

_ROLES = {
    "features": "x|data|features?|feats?|fea|ft|instances?|inputs?|attributes?",
    "labels": "y|targets?|labels?|lbls?|gnd|outputs?|tags?",
}
_PARTS = {"train": "train|training|trn|tr|app", "test": "test|testing|tst|te|ts|tt|t|gen", "": ""}
_PATTERNS = {
    (part, role): re.compile(f"(?:(?:{parts})(?:{roles})|(?:{roles})(?:{parts}))(?:mat|matrix)?")
    for part, parts in _PARTS.items()
    for role, roles in _ROLES.items()
}
_NAME_LISTS = {
    "features": re.compile(f"(?:{_ROLES['features']})(?:names?)?|vocab(?:ulary)?"),
    "labels": re.compile(f"(?:{_ROLES['labels']}|class|classes|category|categories)(?:names?)?"),
}


class Pair(NamedTuple):
    """The names of the variables that hold one part of the data."""

    features: str
    labels: str


def role_of(name: str) -> tuple[str, str] | None:
    """Return the part and the role that a name stands for. Dots lead into a struct.

    >>> [role_of(name) for name in ("Xtrn", "set.test.labels", "data.Y", "weights")]
    [('train', 'features'), ('test', 'labels'), ('', 'labels'), None]
    """
    steps = name.split(".")
    for start in range(len(steps)):
        letters = _letters("".join(steps[start:]))
        for role, pattern in _PATTERNS.items():
            if pattern.fullmatch(letters):
                return role
    return None


def find_pairs(variables: Mapping[str, Variable], source: object) -> list[Pair]:
    """Return a training and a test pair, or else the only pair."""
    named = defaultdict(list)
    for name in variables:
        named[role_of(name)].append(name)
    parts = [part for part in _PARTS if all(named[part, role] for role in _ROLES)]
    if not parts:
        listing = ", ".join(f"{name} ({variables[name]})" for name in list(variables)[:20])
        raise InputError(
            f"{source} must hold features and labels under usual names, such as X and Y, data and "
            f"target, or X_train, Y_train, X_test and Y_test, but it has: {listing or 'nothing'}."
        )
    if "test" in parts:
        parts = [*[part for part in parts if part != "test"][:1], "test"]
    else:
        parts = parts[-1:]
    return [
        Pair(*(_only_matrix(named[part, role], role, variables, source) for role in _ROLES))
        for part in parts
    ]


def find_name_lists(variables: Mapping[str, Variable], role: str) -> list[str]:
    """Return the variables that may name the columns of the features or of the labels."""
    return [
        name
        for name, variable in variables.items()
        if variable.kind in (TEXT, CELLS)
        and _NAME_LISTS[role].fullmatch(_letters(name.rpartition(".")[2]))
    ]


def _only_matrix(
    names: list[str], role: str, variables: Mapping[str, Variable], source: object
) -> str:
    matrices = [name for name in names if variables[name].is_matrix]
    if not matrices:
        raise InputError(
            f"{source}: {names[0]} must be a matrix of numbers, but it is {variables[names[0]]}."
        )
    if len(matrices) > 1:
        raise InputError(
            f"{source}: {' and '.join(matrices[:10])} could each be the {role}. "
            "Save the file again with one of them."
        )
    return matrices[0]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

"""Digests of data and code, so that a changed input never meets a stale result."""

import ast
import hashlib
import json
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy import sparse

from labelgap import algorithms, pipeline
from labelgap.pipeline.dataset import Dataset


def digest(value: object) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def data_digest(data: Dataset) -> str:
    """Digest all that a fit can see of a dataset. Names and the file's spelling play no part."""
    X = data.X
    arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
    arrays += [data.Y] if data.groups is None else [data.Y, data.groups]
    contents = [hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays]
    if data.columns and data.schema:  # Some training rows may find a use for a left-out column.
        sheet, used = data.columns.sheet, {coding.column for coding in data.schema.codings}
        unused = [index for index in data.columns.indices if sheet.names[index] not in used]
        contents += [digest(sheet.words(index).to_pylist()) for index in unused]
    layout = [data.n_train, data.hierarchy, data.nominal, data.n_text_features]
    return digest([contents, X.shape, data.Y.shape, *layout])


@cache
def code_digest(module_name: str) -> str:
    """Digest a loaded module and what it imports: editable code by text, libraries by version."""
    states = {module.__name__: _state(module) for module in imported_modules(module_name)}
    if not is_editable(module_name):
        # A user's own package is often installed again under the same version.
        states[module_name] += _package_digest(sys.modules[module_name.partition(".")[0]])
    return digest(states)


@cache
def installation() -> dict[str, str]:
    """Return what must be the same on every node: labelgap's source and its numerical libraries."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return {"labelgap": _package_digest(algorithms) + _package_digest(pipeline)} | libraries


def imported_modules(module_name: str) -> list[ModuleType]:
    """Return the module and its imports, followed through editable code."""
    found: dict[str, ModuleType] = {}
    waiting = [module_name]
    while waiting:
        name = waiting.pop()
        if name not in found and name in sys.modules:
            found[name] = sys.modules[name]
            if is_editable(name):
                waiting.extend(_imports(found[name]))
    return list(found.values())


@cache
def is_editable(module_name: str) -> bool:
    """Say whether a module is labelgap's or the user's, which change without a new version."""
    package = module_name.partition(".")[0]
    try:
        spec = find_spec(package)
    except ValueError:
        return False
    if spec is None or package in sys.stdlib_module_names:
        return False
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
    return package == "labelgap" or not {"site-packages", "dist-packages"} & set(place.parts)


@cache
def _package_digest(package: ModuleType) -> str:
    files = (
        (file.relative_to(folder).as_posix(), hashlib.sha256(file.read_bytes()).hexdigest())
        for folder in getattr(package, "__path__", [])
        for file in Path(folder).rglob("*.py")
    )
    return digest([hashlib.sha256(_contents(package)).hexdigest(), sorted(files)])


def _state(module: ModuleType) -> str:
    if is_editable(module.__name__):
        return hashlib.sha256(_contents(module)).hexdigest()
    return _library_version(module.__name__.partition(".")[0])


@cache
def _library_version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return ""
    # Searching the installed distributions is slow, so the usual attribute comes first.
    own = getattr(sys.modules[package], "__version__", None)
    return str(own or [version(name) for name in packages_distributions().get(package, [])])


def _contents(module: ModuleType) -> bytes:
    file = getattr(module, "__file__", None)
    return Path(file).read_bytes() if file else b""


def _imports(module: ModuleType) -> Iterator[str]:
    if not str(getattr(module, "__file__", "")).endswith(".py"):
        return
    tree = ast.parse(_contents(module))
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            base = "." * statement.level + (statement.module or "")
            base = resolve_name(base, module.__package__)
            names = [base, *(f"{base}:{alias.name}" for alias in statement.names)]
        else:
            continue
        # A nested import may not have run yet. Libraries are too slow to load just for this.
        for name in names:
            if statement in tree.body or is_editable(name.partition(":")[0]):
                yield from _home_of(name)


def _home_of(name: str) -> Iterator[str]:
    """Yield the module that defines a "module" or "module:attribute", if that can be imported."""
    for spelling in (name, name.replace(":", ".")):
        with suppress(Exception):
            found = pkgutil.resolve_name(spelling)
            yield found.__name__ if isinstance(found, ModuleType) else str(found.__module__)
            return

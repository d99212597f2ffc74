"""A trained model, and its file. Opening one runs no code from it.

The file is a skops archive of the fitted objects, with one more member: a JSON header that holds
the format version, the names, and how a table's columns were read.
"""

import io
import json
import os
import pkgutil
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import skops.io
from pydantic import BaseModel

from labelgap.algorithms.arrays import Array, Matrix
from labelgap.algorithms.preprocessing import Preprocessor
from labelgap.pipeline.errors import InputError
from labelgap.pipeline.model_migration import from_format_1
from labelgap.pipeline.readers.files import read_bytes
from labelgap.pipeline.readers.limits import check_archive
from labelgap.pipeline.tables.schema import Schema

FORMAT = 2

_HEADER = "labelgap.json"
# Besides these, skops trusts arrays, containers and scikit-learn's estimators.
_TRUSTED_PACKAGE = "labelgap.algorithms."
_TRUSTED_TYPES = {
    "numpy.dtype",
    "scipy.sparse._csc.csc_array",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted learner, with all that it takes to apply it to new rows."""

    preprocessor: Preprocessor
    learner: Any
    feature_names: list[str]
    label_names: list[str]
    schema: Schema | None = None
    """How a table's columns become the features. Without it, each feature is a column."""

    def predict(self, X: Matrix) -> Array:
        """Return 0 or 1 for each label, from features that are not yet filled or scaled."""
        decisions: Array = self.learner.predict(self.preprocessor.transform(X))
        return decisions


class _Header(BaseModel):
    format: int
    written_by: str
    feature_names: list[str]
    label_names: list[str]
    table: Schema | None = None


def dump_model(model: Model) -> bytes:
    """Return the content of the model's file."""
    header = _Header(
        format=FORMAT,
        written_by=f"labelgap {version('labelgap')}, scikit-learn {version('scikit-learn')}",
        feature_names=model.feature_names,
        label_names=model.label_names,
        table=model.schema,
    )
    content = io.BytesIO()
    fitted = [model.preprocessor, model.learner]
    skops.io.dump(fitted, content, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_HEADER, header.model_dump_json())
    return content.getvalue()


def foreign_types(content: bytes) -> list[str]:
    """Return the types in a model file that `load_model` refuses unless they are `trusted`."""
    return [name for name in skops.io.get_untrusted_types(data=content) if not _is_trusted(name)]


def load_model(
    content: bytes | str | os.PathLike[str], trusted: Collection[str] = (), *, source: object = None
) -> Model:
    """Open a model file, by its path or its content, or raise an InputError that names `source`.

    `trusted` names further types, such as a learner of your own. Their code will run, so take the
    names from the file itself (`foreign_types`) only if you trust whoever made it.
    """
    if isinstance(content, str | os.PathLike):
        source, content = source or content, read_bytes(Path(content), unpack=False)
    source = source or "The model"
    try:
        header = _read_header(content, source)
        if header.format == 1:
            content = from_format_1(content)
        needed = skops.io.get_untrusted_types(data=content)
        if refused := [name for name in needed if name not in trusted and not _is_trusted(name)]:
            raise InputError(
                f"{source} is not opened, because it holds types that labelgap does not trust: "
                f"{', '.join(refused)}. If you made it yourself, name them with --trust, or with "
                "`trusted` in Python."
            )
        preprocessor, learner = skops.io.loads(content, trusted=needed)
    except InputError:
        raise
    except Exception as error:  # A damaged archive can fail anywhere in zipfile, NumPy or skops.
        raise InputError(
            f"{source} is damaged, or is not a labelgap model ({type(error).__name__}: {error})."
        ) from error
    return Model(preprocessor, learner, header.feature_names, header.label_names, header.table)


def _read_header(content: bytes, source: object) -> _Header:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_archive(source, archive)
        fields = json.loads(archive.read(_HEADER))
    if fields["format"] > FORMAT:
        raise InputError(
            f"{source} has format {fields['format']}, but this labelgap reads up to {FORMAT}. "
            "Upgrade labelgap."
        )
    return _Header.model_validate(fields)


def _is_trusted(name: str) -> bool:
    """Trust the classes that labelgap's algorithms define, none of which touches a file."""
    if not name.startswith(_TRUSTED_PACKAGE):
        return name in _TRUSTED_TYPES
    module, _, attribute = name.rpartition(".")
    try:
        found = pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError):
        return False
    # A module also holds functions, and the names that it has imported.
    return isinstance(found, type) and found.__module__ == module

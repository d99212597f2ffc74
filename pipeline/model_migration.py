"""Turns the content of an older model file into the current format."""

import io
import json
import zipfile
from typing import Any

_SCHEMA = "schema.json"
_FOREST = "labelgap.algorithms.auto.forest"


def from_format_1(content: bytes) -> bytes:
    """It held AutoLabeler's trees as scikit-learn's, which only one version of that can open."""

    def migrate(node: dict[str, Any]) -> dict[str, Any]:
        if (node.get("__module__"), node.get("__class__")) == (_FOREST, "Grove"):
            trees = _fields(node)["trees"]
            if estimators := _fields(trees).get("estimators_"):
                nodes = [_fields(_fields(each)["tree_"])["nodes"] for each in estimators["content"]]
                trees |= {"__module__": _FOREST, "__class__": "Splits"}
                trees["content"]["content"] = {"nodes": estimators | {"content": nodes}}
                del trees["content"]["key_types"]["content"][1:]
        return node

    with zipfile.ZipFile(io.BytesIO(content)) as old:
        schema = old.read(_SCHEMA)
        if b'"ExtraTreesRegressor"' not in schema:
            return content
        migrated = io.BytesIO()
        with zipfile.ZipFile(migrated, "w") as new:
            new.writestr(_SCHEMA, json.dumps(json.loads(schema, object_hook=migrate)))
            for name in set(old.namelist()) - {_SCHEMA}:
                new.writestr(name, old.read(name))
    return migrated.getvalue()


def _fields(node: dict[str, Any]) -> Any:
    """Return the attributes of an object in skops's schema."""
    return node["content"]["content"]

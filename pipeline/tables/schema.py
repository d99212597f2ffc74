"""All that is kept of a table, to read and label another one like it."""

from pydantic import BaseModel

from labelgap.pipeline.tables.codings import Coding
from labelgap.pipeline.tables.labels import Spelling


class Schema(BaseModel, frozen=True):
    codings: list[Coding]
    """In the order of the features."""
    spelling: Spelling

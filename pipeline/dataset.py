"""What every reader returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from labelgap.algorithms.arrays import Array, Matrix

if TYPE_CHECKING:
    from labelgap.pipeline.tables.columns import FeatureColumns
    from labelgap.pipeline.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and labels of one multi-label dataset.

    Attributes
    ----------
    X : float64 array or canonical CSR matrix of shape (n_rows, n_features)
        NaN marks an empty cell.
    Y : float64 array of shape (n_rows, n_labels)
        1, 0 or NaN (unknown).
    feature_names, label_names : list of str
    hierarchy : list of (parent, child) label indices, or None
    n_train : int or None
        With a standard split, the first `n_train` rows are its training part.
    nominal : tuple of tuples of int
        For each nominal attribute, the columns of X that code it.
    groups : integer array of shape (n_rows,), or None
        Rows of one group stay on one side of every split.
    n_text_features : int
        The number of columns at the end of X that are hashed word counts.
    schema : Schema or None
        How a spreadsheet's columns were read, so that a model can read another in the same way.
    columns : FeatureColumns or None
        A spreadsheet's cells, for `coded_by`.
    """

    X: Matrix
    Y: Array
    feature_names: list[str]
    label_names: list[str]
    hierarchy: list[tuple[int, int]] | None = None
    n_train: int | None = None
    nominal: tuple[tuple[int, ...], ...] = ()
    groups: Array | None = None
    n_text_features: int = 0
    schema: "Schema | None" = None
    columns: "FeatureColumns | None" = None

    def coded_by(self, rows: Array) -> "Dataset":
        """Return all rows, with a table's kinds of column and categories chosen by `rows` alone.

        A cell of another row that does not fit its column's kind is then empty.
        """
        return self if self.columns is None else self.columns.recode(self, rows)

"""A checked training set, with the work that several fits on it can share."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from labelgap.algorithms.arrays import Array, Matrix

Result = TypeVar("Result")

_BYTES_PER_KIND = 2**27


class SharedWork:
    """A memory of recent results, bounded so that a long grid cannot pile up matrices."""

    def __init__(self) -> None:
        self._results: defaultdict[str, OrderedDict[Hashable, Any]] = defaultdict(OrderedDict)

    def shared(
        self, kind: str, key: Hashable, compute: Callable[[], Result], n_bytes: int = 0
    ) -> Result:
        """Return `compute()`, or its earlier result for the same `kind` and `key`.

        The key must hold every parameter that decides the result, and callers must not change
        what they get: then a fit is the same whichever fits came before it. Of each kind, the
        results used last are kept: four, or as many as fit a budget if `n_bytes` gives their size.
        """
        results = self._results[kind]
        if key not in results:
            keep = max(_BYTES_PER_KIND // n_bytes, 2) if n_bytes else 4
            while len(results) >= keep:
                results.popitem(last=False)
            results[key] = compute()
        results.move_to_end(key)
        return cast(Result, results[key])


class TrainingSet(SharedWork):
    """Finite float64 features (dense or canonical CSR) and labels of 1, 0 and NaN.

    Both may be the caller's own arrays or read-only, so nothing may write to them.
    """

    def __init__(self, X: Matrix, Y: Array) -> None:
        super().__init__()
        self.X = X
        self.Y = Y

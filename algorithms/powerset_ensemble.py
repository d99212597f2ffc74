"""What Label Powerset and RAkEL share: a multi-class model for each of some sets of labels."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

import numpy as np
from scipy.special import softmax

from labelgap.algorithms.arrays import Array, Matrix, TableLike, row_blocks
from labelgap.algorithms.filled_labels import filled_by_estimator, filled_by_logistic
from labelgap.algorithms.members import fit_members
from labelgap.algorithms.memory import require_memory
from labelgap.algorithms.powerset_members import (
    EstimatorPart,
    LogisticPart,
    Member,
    Task,
    fit_estimator_part,
    fit_logistic_part,
)
from labelgap.algorithms.solvers.labelsets import count_conflicts, distinct_patterns
from labelgap.algorithms.solvers.multinomial import multinomial_bytes
from labelgap.algorithms.training import TrainingSet
from labelgap.algorithms.transformation import Transformation, fingerprint

Part = LogisticPart | EstimatorPart

# Fewer classes than this make poor use of a product with the features, and more leave the cache.
_PART_CLASSES = (24, 64)
_PREFERRED_PARTS = 4
# In `complete`, a class keeps this share of its probability for each known cell it contradicts.
_CONFLICT_WEIGHT = 0.01


class PowersetEnsemble(Transformation):
    """Members that each predict the joint value of their labels. A subclass picks the labels."""

    correlation_order = "high"

    @abstractmethod
    def _choose_labelsets(self, n_labels: int) -> list[Array]:
        """Return each member's labels. Every label must be in a set."""

    def complete(self, X: TableLike, Y: TableLike) -> Array:
        """Return Y with each unknown cell's probability, given the row's features and known cells.

        Classes that contradict the known cells are not ruled out but heavily discounted, so a row
        that no class fits is completed by the nearest ones.
        """
        features = self._check_new_rows(X)
        labels = self._check_matching_labels(Y, features.shape[0])

        def marginals(part: Part, rows: slice) -> Iterator[Array]:
            for member, chances in zip(part.members, part.chances(features[rows]), strict=True):
                conflicts = count_conflicts(member.patterns, labels[rows, member.labels])
                logs = np.log(chances + np.finfo(np.float64).tiny)
                logs += np.log(_CONFLICT_WEIGHT) * conflicts
                yield member.patterns.T @ softmax(logs, axis=0)

        return np.where(np.isnan(labels), self._mean_of_members(len(labels), marginals), labels)

    def _fit(self, training: TrainingSet) -> None:
        self.labelsets_ = self._choose_labelsets(training.Y.shape[1])
        if self.estimator is None:
            self._parts: list[Part] = list(self._fit_logistic(training))
        else:
            self.__dict__.pop("n_iter_", None)
            self._parts = list(self._fit_estimators(training))

    def _fit_logistic(self, training: TrainingSet) -> list[LogisticPart]:
        C = self.C / _known_share(training.Y)
        tasks = self._plan(filled_by_logistic(training, C))
        sizes = [sum(len(task.member.patterns) for task in part) for part in tasks]
        model_bytes = 8 * sum(sizes) * (training.X.shape[1] + 1)
        solver_bytes = multinomial_bytes(len(training.Y), training.X.shape[1], max(sizes))
        require_memory(
            model_bytes + solver_bytes,
            f"{type(self).__name__} with {sum(sizes):,} classes",
            "Use RAkEL with few, small labelsets, or BinaryRelevance.",
        )
        fit = partial(fit_logistic_part, C=C, tol=self.tol, max_iter=self.max_iter)
        parts = training.shared(
            "logistic powersets",
            (self._labelsets_key(), C, self.tol, self.max_iter),
            lambda: fit_members(fit, training, tasks),
            n_bytes=model_bytes,
        )
        self.n_iter_ = max(part.fit.n_iter for part in parts)
        converged = np.ones(training.Y.shape[1], dtype=bool)
        for part in parts:
            for member in part.members:
                converged[member.labels] &= part.fit.converged
        self._warn_if_unconverged(converged)
        return parts

    def _fit_estimators(self, training: TrainingSet) -> list[EstimatorPart]:
        template = self._seeded_estimator()

        def fit_all() -> list[EstimatorPart]:
            fit = partial(fit_estimator_part, template=template)
            return fit_members(fit, training, self._plan(filled_by_estimator(training, template)))

        key = (self._labelsets_key(), fingerprint(template))
        return training.shared("estimator powersets", key, fit_all)

    def _plan(self, filled: Array) -> list[list[Task]]:
        """Find each member's classes in the filled labels, and group the members into parts."""
        filled = np.asfortranarray(filled)
        tasks = []
        for labels in self.labelsets_:
            patterns, classes = distinct_patterns(filled[:, labels])
            tasks.append(Task(Member(labels, patterns), classes))
        return _group_into_parts(tasks)

    def _labelsets_key(self) -> Hashable:
        return tuple(labels.tobytes() for labels in self.labelsets_)

    def _scores(self, X: Matrix) -> Array:
        def marginals(part: Part, rows: slice) -> Iterator[Array]:
            for member, chances in zip(part.members, part.chances(X[rows]), strict=True):
                yield member.patterns.T @ chances

        return self._mean_of_members(X.shape[0], marginals)

    def _own_decisions(self, X: Matrix, scores: Array) -> Array:
        def votes(part: Part, rows: slice) -> Iterator[Array]:
            for member, choices in zip(part.members, part.choices(X[rows]), strict=True):
                yield member.patterns.T[:, choices]

        return self._mean_of_members(X.shape[0], votes) >= 0.5

    def _mean_of_members(
        self, n_rows: int, answers: Callable[[Part, slice], Iterable[Array]]
    ) -> Array:
        """Average by label what the members answer, each as (its labels, the block's rows)."""
        n_members = np.bincount(np.concatenate(self.labelsets_))
        totals = np.zeros((len(n_members), n_rows))
        for part in self._parts:
            width = sum(sum(member.patterns.shape) for member in part.members)
            for rows in row_blocks(n_rows, width):
                for member, answer in zip(part.members, answers(part, rows), strict=True):
                    totals[member.labels, rows] += answer
        means: Array = np.divide(totals.T, n_members, order="C")
        return means.clip(max=1, out=means)


def _known_share(Y: Array) -> float:
    """Return the share of known cells, apart from the rows and labels that have none."""
    known = ~np.isnan(Y)
    n_cells = known.any(axis=1).sum() * known.any(axis=0).sum()
    return float(known.sum() / n_cells) if n_cells else 1.0


def _group_into_parts(tasks: list[Task]) -> list[list[Task]]:
    # A part runs until its slowest member ends, and members with like class sizes end together.
    tasks = sorted(tasks, key=lambda task: np.bincount(task.classes).max())
    sizes = [len(task.member.patterns) for task in tasks]
    limit = np.clip(sum(sizes) / _PREFERRED_PARTS, *_PART_CLASSES)
    parts: list[list[Task]] = []
    room = 0
    for task, size in zip(tasks, sizes, strict=True):
        if size > room:
            parts.append([])
            room = limit
        parts[-1].append(task)
        room -= size
    return parts

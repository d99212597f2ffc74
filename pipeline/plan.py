"""From a spec to the fits that it asks for. Every input is checked here, before any work."""

import itertools
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from labelgap.algorithms.masking import PATTERNS, hide_labels
from labelgap.algorithms.metrics import METRICS
from labelgap.pipeline import evaluate
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.fingerprints import code_digest, data_digest, digest
from labelgap.pipeline.grids import is_axis
from labelgap.pipeline.jobs import Job, Protocol, Trial
from labelgap.pipeline.loading import is_known_by_name, load_dataset
from labelgap.pipeline.methods import Method, resolve_method
from labelgap.pipeline.selection import count_survivors
from labelgap.pipeline.spec import DatasetSpec, Spec, SpecFile
from labelgap.pipeline.wording import percent

MAX_FITS = 10_000_000


@dataclass(frozen=True)
class Plan:
    file: SpecFile
    datasets: Mapping[str, Dataset]
    methods: Mapping[str, Method]
    grids: Mapping[str, list[str]]

    @property
    def spec(self) -> Spec:
        return self.file.spec

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol(*(getattr(self.spec, name) for name in Protocol._fields))

    @cached_property
    def data_digests(self) -> dict[str, str]:
        return {name: data_digest(data) for name, data in self.datasets.items()}

    @cached_property
    def code_digests(self) -> dict[str, str]:
        """For each method, a digest of its learner and of the code that scores it."""
        scoring = code_digest(evaluate.__name__)
        return {
            name: digest(
                sorted({scoring, *(code_digest(cls.__module__) for cls in method.classes.values())})
            )
            for name, method in self.methods.items()
        }

    def trials(self) -> Iterator[Trial]:
        return self._trials(self.spec.missing)

    @property
    def validated(self) -> list[str]:
        """The methods that have validation fits of their own."""
        return [name for name, method in self.methods.items() if not method.twin_of]

    def axes(self, name: str) -> list[str]:
        """Return the parameters that differ between a method's grid points."""
        given = self.spec.methods[self.methods[name].twin_of or name].model_extra or {}
        return [key for key, value in given.items() if is_axis(value)]

    def test_job(self, trial: Trial, name: str, points: list[str]) -> Job:
        """The first seeds' model stands for its method, dataset and rate."""
        spec, method = self.spec, self.methods[name]
        is_first = (trial.split_seed, trial.mask_seed) == (spec.split_seeds[0], spec.mask_seeds[0])
        return Job(self.protocol, trial, method, None, points, is_first and bool(spec.log_models))

    def fitted_features(self, trial: Trial) -> list[str]:
        """Return the features of a test fit. A table's are chosen by its training rows."""
        data = self.datasets[trial.dataset]
        train, _ = evaluate.split_rows(data, self.protocol, trial.split_seed)
        return data.coded_by(train).feature_names

    def choosing_trial(self, trial: Trial, name: str) -> Trial:
        """Return the trial whose folds choose a method's parameters for `trial`."""
        select_at = self.methods[name].select_at
        return trial if select_at is None else trial._replace(missing=select_at)

    def choosing_trials(self) -> Iterator[Trial]:
        return self._trials(self._choosing_rates)

    def count_fits(self, method: str) -> tuple[int, int]:
        """Return a method's numbers of validation fits and of test fits."""
        spec, n_points, in_folds = self.spec, len(self.grids[method]), 0
        for _ in range(spec.folds if n_points > 1 and method in self.validated else 0):
            in_folds += n_points
            n_points = count_survivors(n_points, self.methods[method].halving)
        repeats = len(spec.datasets) * len(spec.split_seeds) * len(spec.mask_seeds)
        return repeats * len(self._choosing_rates) * in_folds, repeats * len(spec.missing)

    def key(self, job: Job) -> str:
        """Digest everything but the grid point that decides a job's results."""
        trial, method, protocol = job.trial, job.method, job.protocol
        if job.fold is None:
            protocol = protocol._replace(folds=0)
        if protocol.split == "standard":
            protocol = protocol._replace(test_size=0.0)
        return digest(
            [
                self.data_digests[trial.dataset],
                self.code_digests[method.name],
                method.learner if ":" in method.learner else method.learner.lower(),
                [method.scaling, method.oversample],
                [trial.missing, trial.split_seed, trial.mask_seed, job.fold],
                protocol,
            ]
        )

    def model_key(self, job: Job) -> str:
        """Unlike a score, a model also holds the data's names and how its table is spelt."""
        data = self.datasets[job.trial.dataset]
        schema = data.schema.model_dump_json() if data.schema else None
        return digest([self.key(job), job.points, data.feature_names, data.label_names, schema])

    @property
    def _choosing_rates(self) -> list[float]:
        return self.spec.missing if self.spec.select_at is None else [self.spec.select_at]

    def _trials(self, rates: list[float]) -> Iterator[Trial]:
        axes = (self.datasets, rates, self.spec.split_seeds, self.spec.mask_seeds)
        return itertools.starmap(Trial, itertools.product(*axes))


def make_plan(file: SpecFile) -> Plan:
    """Check the spec's names and values, and load its datasets. Raises InputError."""
    file.require_choice("select_by", file.spec.select_by, METRICS)
    file.require_choice("pattern", file.spec.pattern, PATTERNS)
    methods, grids = {}, {}
    for name in file.spec.methods:
        methods[name], grids[name] = resolve_method(file, name)
        _note_idle_axis(file.spec, name)
    if (rate := file.spec.also_select_at) is not None:
        for twin in _twins(file, rate, [methods[name] for name in methods if len(grids[name]) > 1]):
            methods[twin.name], grids[twin.name] = twin, grids[str(twin.twin_of)]

    datasets: dict[str, Dataset] = {}
    for index, entry in enumerate(file.spec.datasets):
        name = entry.name or _default_name(file.path.parent / entry.path)
        if name in datasets:
            raise file.error(
                f"datasets[{index}]",
                f'two datasets are called {name!r}. Name them: {{ path = "...", name = "..." }}.',
            )
        datasets[name] = _load(entry, file.path.parent)

    plan = Plan(file, datasets, methods, grids)
    if (n_fits := sum(sum(plan.count_fits(name)) for name in methods)) > MAX_FITS:
        raise file.error("methods", f"that is {n_fits:,} fits, and the limit is {MAX_FITS:,}.")
    for index, (name, data) in enumerate(datasets.items()):
        try:
            _check_splits(plan, data)
        except ValueError as error:
            raise file.error(f"datasets[{index}] ({name})", error) from error
    for name, method in methods.items():
        if method.refuses_unknown and _has_unknown_cells(plan):
            cause = f"{method.learner} cannot learn from unknown labels."
            raise file.error(f"methods.{name}", f"{cause} {method.advice_on_unknown}")
    return plan


def _has_unknown_cells(plan: Plan) -> bool:
    spec = plan.spec
    masked = (hide_labels(d.Y, max(spec.missing), spec.pattern, 0) for d in plan.datasets.values())
    return any(np.isnan(Y).any() for Y in masked)


def _note_idle_axis(spec: Spec, name: str) -> None:
    thresholds = (spec.methods[name].model_extra or {}).get("threshold")
    if is_axis(thresholds) and METRICS[spec.select_by].takes_scores:
        warnings.warn(
            f"methods.{name}: no threshold changes {spec.select_by}, so the first will be chosen. "
            'To tune it, set select_by to a metric of predictions, such as "micro_f1".',
            stacklevel=1,
        )


def _twins(file: SpecFile, rate: float, tuned: list[Method]) -> Iterator[Method]:
    if rate not in file.spec.missing or file.spec.select_at is not None:
        raise file.error("also_select_at", "it must be one of `missing`, without `select_at`.")
    for method in tuned:
        name = f"{method.name} (chosen at {percent(rate)})"
        if name in file.spec.methods:
            raise file.error(f"methods.{name}", "also_select_at needs this name.")
        yield replace(method, name=name, select_at=rate, twin_of=method.name)


def _default_name(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return (path.with_suffix("") if path.suffix in (".gz", ".bz2", ".xz", ".zip") else path).stem


def _load(entry: DatasetSpec, folder: Path) -> Dataset:
    source = entry.path if is_known_by_name(entry.path) else folder / Path(entry.path).expanduser()
    return load_dataset(
        source, entry.labels, ignore=entry.ignore, groups=entry.groups, unmarked=entry.unmarked
    )


def _check_splits(plan: Plan, data: Dataset) -> None:
    spec = plan.spec
    if spec.split == "standard" and data.n_train is None:
        raise ValueError('it has no standard split. Use split = "random".')
    if not (data.Y == 1).any():
        raise ValueError("no label has a known positive, so there is nothing to learn.")
    needs_folds = any(len(points) > 1 for points in plan.grids.values())
    groups = np.arange(len(data.Y)) if data.groups is None else data.groups
    for seed in spec.split_seeds:
        train, test = evaluate.split_rows(data, plan.protocol, seed)
        if np.isin(groups[test], groups[train]).any():
            raise ValueError(
                'a group is on both sides of its standard split. Use split = "random".'
            )
        if np.isnan(data.Y[test]).all():
            raise ValueError("its test part has no known label to score against.")
        if needs_folds and (size := len(np.unique(groups[train]))) < spec.folds:
            unit = "rows" if data.groups is None else "groups"
            raise ValueError(f"its {size} training {unit} are too few for {spec.folds} folds.")

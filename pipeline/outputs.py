"""The output folder's plain files, which are all made from the plan and its results."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from labelgap.algorithms.label_statistics import label_dependence, mean_imbalance, positive_shares
from labelgap.pipeline.dataset import Dataset
from labelgap.pipeline.folder import DETAILS, PROVENANCE, RESULTS, SPEC, replacing
from labelgap.pipeline.plan import Plan
from labelgap.pipeline.results import Results
from labelgap.pipeline.store import FORMAT_VERSION

_LIBRARIES = ("labelgap", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "ray", "mlflow")


def write_outputs(plan: Plan, results: Results, folder: Path) -> None:
    """Write the results so far with their spec, provenance and details."""
    texts = {
        SPEC: plan.file.text,
        PROVENANCE: json.dumps(_provenance(plan), indent=2),
        DETAILS: json.dumps(_details(plan, results)),
    }
    with replacing(folder / RESULTS) as draft:
        pq.write_table(results.table, draft)
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")


def _provenance(plan: Plan) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "spec": plan.spec.model_dump(exclude_none=True),
        "datasets": {
            name: {
                "sha256": plan.data_digests[name],
                "rows": data.X.shape[0],
                "features": data.X.shape[1],
                "labels": data.Y.shape[1],
            }
            for name, data in plan.datasets.items()
        },
        "code_sha256": plan.code_digests,
        "versions": {"python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
    }


def _details(plan: Plan, results: Results) -> dict[str, Any]:
    """Return what a report needs beside the results, so that it needs no data or learner."""
    fits, explained = [], set()
    for job, outcome in results.tests:
        found, subject = outcome.details, (job.trial.dataset, job.method.name)
        fit = job.trial._asdict() | {"method": job.method.name, "labels": found["labels"]}
        if "features" in found and subject not in explained:
            explained.add(subject)
            names = plan.fitted_features(job.trial)
            fit["features"] = [[[names[i], size] for i, size in each] for each in found["features"]]
            fit["pairs"] = found["pairs"]
        fits.append(fit)
    return {
        "planned_fits": sum(sum(plan.count_fits(name)) for name in plan.methods),
        "datasets": {name: _describe(data) for name, data in plan.datasets.items()},
        "methods": {
            name: {
                "order": getattr(method.classes[method.learner], "correlation_order", None),
                "learner": method.classes[method.learner].__name__,
                "twin_of": method.twin_of,
            }
            for name, method in plan.methods.items()
        },
        "fits": fits,
    }


def _describe(data: Dataset) -> dict[str, Any]:
    return {
        "label_names": data.label_names,
        "positive_shares": positive_shares(data.Y).tolist(),
        "mean_imbalance": mean_imbalance(data.Y),
        "dependence": label_dependence(data.Y)._asdict(),
    }

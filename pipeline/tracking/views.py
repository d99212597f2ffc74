"""Saved views of an experiment in MLflow's web interface, and the links that open them.

MLflow has no API for these, so the tags copy what its Share button stores. A version that reads
them no more still opens each link on the experiment's runs. A browser test guards the format.
"""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

if TYPE_CHECKING:
    from labelgap.pipeline.plan import Plan

_STATE = "mlflow.sharedViewState."
_INDEX = "labelgap.views"


def view_tags(plan: "Plan") -> dict[str, str]:
    """Return experiment tags for the test runs, their bar charts, and each method's grid.

    The charts open on the first dataset and rate.
    """
    metric, (dataset, rate, *_) = plan.spec.select_by, next(plan.trials())
    grid_rate = next(plan.choosing_trials()).missing
    metrics = list(dict.fromkeys([metric, f"{metric}_std", "micro_f1", "hamming_loss"]))
    columns = [f"metrics.`{name}`" for name in metrics]
    columns += [f"params.`{name}`" for name in ("dataset", "method", "missing")]
    bars = [{"type": "BAR", "metricKey": name} for name in metrics if not name.endswith("_std")]
    views = {
        "Test runs": {"searchFilter": _filter(stage="test"), "selectedColumns": columns},
        "Methods compared": _charts(_filter(stage="test", dataset=dataset, missing=rate), bars),
    }
    for method in plan.validated if plan.spec.log_grid else []:
        if not (names := plan.axes(method)):
            continue
        runs = _filter(stage="validation", method=method, dataset=dataset, missing=grid_rate)
        lines = {"type": "PARALLEL", "selectedParams": names, "selectedMetrics": [metric]}
        views[f"Parameters of {method}"] = _charts(runs, [lines | {"showAllRuns": True}])
    tags = {f"{_STATE}labelgap{i}": json.dumps(view) for i, view in enumerate(views.values())}
    return tags | {_INDEX: json.dumps(list(views))}


def links(server: str, experiment_id: str, tags: Mapping[str, str]) -> dict[str, str]:
    """Return a link to each view by its title. MLflow's own start page shows no runs."""
    page = f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    found = {}
    for index, title in enumerate(json.loads(tags.get(_INDEX, "[]"))):
        query = {"viewStateShareKey": f"labelgap{index}"}
        found[title] = (
            f"{page}&{urlencode(query | ({'compareRunsMode': 'CHART'} if index else {}))}"
        )
    return found or {"Runs": page}


def _charts(runs: str, charts: list[dict[str, Any]]) -> dict[str, Any]:
    section = {"uuid": "labelgap", "name": "labelgap", "display": True, "isReordered": False}
    common = {"metricSectionId": "labelgap", "deleted": False, "isGenerated": False}
    return {
        "searchFilter": runs,
        "runsHiddenMode": "SHOWALL",
        "compareRunSections": [
            section | {"columns": 1, "cardHeight": 500 if len(charts) == 1 else 300}
        ],
        "compareRunCharts": [common | {"uuid": f"chart{i}"} | c for i, c in enumerate(charts)],
    }


def _filter(**tags: object) -> str:
    return " and ".join(_equals(tag, str(value)) for tag, value in tags.items())


def _equals(tag: str, value: str) -> str:
    # MLflow's filters cannot escape a quote, so a wildcard stands in for it.
    pattern = re.sub(r"['\"\\]", "_", value)
    return f"tags.{tag} {'=' if pattern == value else 'LIKE'} '{pattern}'"

"""Label by label: imbalance, scores, and what WSML has learned."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelgap.pipeline.report import plots
from labelgap.pipeline.report.blocks import Block, Plot, Section, Table, number
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.wording import percent

_LABELS_DRAWN = 20
_METHODS_LISTED = 3


def labels(study: Study) -> Section:
    folded = len(study.datasets) > 1
    return Section(
        "Labels", [Section(name, list(_dataset(study, name)), folded) for name in study.datasets]
    )


def _dataset(study: Study, name: str) -> Iterator[Block]:
    facts, ranked = study.details["datasets"][name], list(study.merits(name).columns)
    names, shares = facts["label_names"], np.array(facts["positive_shares"])
    fits = [fit for fit in study.details["fits"] if fit["dataset"] == name]
    means = {
        method: pd.concat([pd.DataFrame(fit["labels"]) for fit in fits if fit["method"] == method])
        .groupby(level=0)
        .mean()
        for method in ranked[:_METHODS_LISTED]
    }
    yield (
        f"The commonest label is on in {shares.max():.1%} of its known cells, and the rarest in "
        f"{shares.min():.1%}. The mean imbalance ratio is {facts['mean_imbalance']:.1f}."
    )
    yield Plot(
        f"labels {name}",
        f"{name}: label imbalance, and each label's test scores",
        partial(plots.per_label, shares, means, study.methods),
        "Means over rates and seeds. A label without test positives has no AUC.",
    )
    yield Table(
        f"labels {name}",
        f"{name}: each label's test scores under the leading methods",
        ["label", "positives", *(f"{m} {score}" for m in means for score in ("AUC", "F1"))],
        [
            [names[label], number(shares[label], ".1%")]
            + [number(mean[score][label]) for mean in means.values() for score in ("auc", "f1")]
            for label in np.argsort(-shares, kind="stable")
        ],
    )
    explained = [fit for fit in fits if "features" in fit and fit["method"] in ranked]
    if explained:
        # The best of the WSML methods, or else the best that has the same attributes.
        ranked.sort(key=lambda method: study.details["methods"][method]["learner"] != "WSML")
        fit = min(explained, key=lambda each: ranked.index(each["method"]))
        yield from _learned(fit, names)


def _learned(fit: dict[str, Any], names: list[str]) -> Iterator[Block]:
    dataset, method = fit["dataset"], fit["method"]
    source = f"From one fit at {percent(fit['missing'])} missing, split seed {fit['split_seed']}."
    drawn = list(dict.fromkeys(label for *pair, _ in fit["pairs"] for label in pair))
    if drawn := sorted(drawn[:_LABELS_DRAWN]):
        matrix = np.zeros((len(drawn), len(drawn)))
        for first, second, weight in fit["pairs"]:
            if first in drawn and second in drawn:
                matrix[drawn.index(first), drawn.index(second)] = weight
        yield Plot(
            f"correlations {dataset}",
            f"{dataset}: label correlations learned by {method}",
            partial(plots.heat_map, matrix + matrix.T, [names[label] for label in drawn]),
            f"(C + C transposed) / 2 off its diagonal, for the most related labels. {source}",
        )
    else:
        yield f"{method} learned no correlation between different labels."
    yield Table(
        f"features {dataset}",
        f"{dataset}: each label's strongest features in {method}",
        ["label", "features"],
        [
            [label, ", ".join(f"{feature} ({effect:+.2g})" for feature, effect in features)]
            for label, features in zip(names, fit["features"], strict=True)
        ],
        f"The change in the label's score for one standard deviation of the feature. {source}",
    )

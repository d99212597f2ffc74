"""Do methods that model label correlation beat those that do not?"""

from labelgap.algorithms import significance
from labelgap.pipeline.report import verdicts
from labelgap.pipeline.report.blocks import Best, Block, Section, Table, metric_heading, number
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.summary import sign
from labelgap.pipeline.wording import listed

_ORDERS = ("first", "second", "high")


def orders(study: Study) -> Section:
    order_of = {name: method["order"] for name, method in study.details["methods"].items()}
    rows = []
    for dataset in study.datasets:
        merits = study.merits(dataset)
        best = {order: [m for m in merits.columns if order_of[m] == order][:1] for order in _ORDERS}
        cells = []
        for names in best.values():
            score = number(merits[names[0]].mean() * sign(study.metric) if names else None)
            cells += [*(names or ["–"]), Best(score) if names == [merits.columns[0]] else score]
        rivals = [name for name in merits if order_of[name] in _ORDERS[1:]]
        advice = "needs a first-order and a higher-order method"
        if rivals and best["first"]:
            pair = merits[rivals[:1] + best["first"]]
            advice = _advice(verdicts.on_dataset(study, pair), len(rivals))
        dependence = study.details["datasets"][dataset]["dependence"]
        measured = [
            number(dependence["mean_correlation"], ".2f"),
            number(dependence["dependent_share"], ".0%"),
        ]
        rows.append([dataset, advice, *measured, *cells])

    headers = ["dataset", "does it help?", "mean |φ|", "dependent pairs"]
    headers += [text for order in _ORDERS for text in (f"{order} order", "score")]
    members = [
        f"{order.capitalize()} order: {listed(names)}."
        for order in _ORDERS
        if (names := [name for name in study.methods if order_of[name] == order])
    ]
    table = Table(
        "orders",
        f"Label dependence, and the best {metric_heading(study.metric)} of each order",
        headers,
        rows,
        "φ is the correlation of two labels, and a pair is dependent if a χ² test says so at 1%; "
        "pairs too rare to test are left out. The features may explain that dependence, so the "
        "scores decide. Methods differ in more than their order, so tune them all. Noise is "
        "judged as in the answer, corrected for the number of higher-order methods.",
    )
    introduction = "First-order methods learn each label alone; second-order ones use pairs of "
    blocks: list[Block] = [" ".join([f"{introduction}labels; high-order ones more.", *members])]
    return Section("Do I need to model label correlation?", [*blocks, table])


def _advice(verdict: verdicts.Verdict, n_rivals: int) -> str:
    (gain,) = verdict.leads.values()
    if not verdict.p_values:
        return f"{'perhaps' if gain > 0 else 'not seen'}: {gain:+.3f}, too few splits to test"
    # The best of many rivals has had many chances to lead by luck.
    if max(verdict.p_values.values()) * (n_rivals if gain > 0 else 1) < significance.LEVEL:
        return f"{'yes' if gain > 0 else 'no'}: {gain:+.3f}, beyond noise"
    return f"not shown: {gain:+.3f}, within noise"

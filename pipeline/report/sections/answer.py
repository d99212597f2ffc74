"""The opening: which method to use, and what to keep in mind when reading on."""

from collections.abc import Iterator

from labelgap.algorithms import significance
from labelgap.pipeline.report import verdicts
from labelgap.pipeline.report.blocks import (
    Block,
    Caution,
    Headline,
    Section,
    Table,
    metric_heading,
    metric_name,
    number,
)
from labelgap.pipeline.report.study import TRIAL, Study
from labelgap.pipeline.summary import sign
from labelgap.pipeline.wording import counted, listed, percent


def answer(study: Study) -> Section:
    if not study.datasets:
        opening: list[Block] = [Headline("No test fit has succeeded so far.")]
        return Section("The answer", [*opening, *_cautions(study), *_validation_so_far(study)])
    return Section("The answer", [*_in_words(study), *_cautions(study), _by_dataset(study)])


def _in_words(study: Study) -> Iterator[str]:
    merits, metric = study.merits_by_dataset(), metric_name(study.metric)
    if len(merits) == 1:
        where = str(merits.index[0])
        verdict = verdicts.on_dataset(study, study.merits(where))
    else:
        where, verdict = counted(len(merits), "dataset"), verdicts.over_datasets(merits)
    leader, runner_up = verdict.leader, verdict.runner_up
    score = f"{metric} of {number(verdict.merit * sign(study.metric))} on {where}"
    if runner_up is None:
        yield Headline(f"{leader} reaches a mean {score}.")
        yield "There is no other method to compare it with."
        return

    lead = verdict.leads[runner_up]
    if not any(significance.wins_ties_losses((merits[leader] - merits[runner_up]).to_numpy())[::2]):
        yield Headline(f"{leader} and {runner_up} tie for first place.")
        yield f"Each has a mean {score}."
        return
    if verdict.is_beyond_noise:
        rivals = "other method" if len(merits.columns) == len(study.methods) else "compared method"
        yield Headline(f"Use {leader}: it leads every {rivals} beyond noise.")
    elif verdict.p_values:
        yield Headline(f"{leader} comes first, but its lead is within noise.")
    else:
        yield Headline(f"{leader} comes first, but there is too little data to rule out noise.")
    rates = sorted({trial[0] for name in merits.index for trial in study.merits(name).index})
    text = (
        f"It has a mean {score}, at {listed([percent(rate) for rate in rates])} missing: "
        f"{number(abs(lead))} {'worse' if lead < 0 else 'better'} than the next, {runner_up}."
    )
    if len(merits) > 1:
        leads = (merits[leader] - merits[runner_up]).to_numpy()
        wins, ties, losses = significance.wins_ties_losses(leads)
        text += (
            f" No method has a better average rank. Against {runner_up} it wins on {wins}, "
            f"ties on {ties} and loses on {losses}."
        )
    yield f"{text} {_on_noise(verdict, len(merits))}"


def _on_noise(verdict: verdicts.Verdict, n_datasets: int) -> str:
    if verdict.p_values:
        test = "corrected resampled t-test" if n_datasets == 1 else "Wilcoxon signed-rank test"
        return f"By the {test}, it is {verdict.describe_noise()}."
    if n_datasets > 1:
        return (
            f"A test across datasets needs {significance.FEWEST_DATASETS} of them, because the "
            "seeds and folds of one dataset are not independent datasets."
        )
    return (
        "Mask seeds share one test part, so they cannot show how much a lead depends on it. "
        f'A test needs {verdicts.FEWEST_SPLITS} or more split_seeds, with split = "random".'
    )


def _cautions(study: Study) -> Iterator[Caution]:
    n_fits, n_planned = len(study.results), study.details["planned_fits"]
    if n_fits < n_planned:
        yield Caution(f"This sweep is partial: {n_fits:,} of {n_planned:,} fits have run.")
    if n_failed := int(study.results["error"].count()):
        yield Caution(f"{counted(n_failed, 'fit')} failed. They are listed at the end.")
    if study.datasets:
        yield from _left_out(study)
    if study.spec["pattern"] == "flip":
        yield Caution("The pattern is flip: every rate is a share of flipped labels, not of gaps.")
    if (study.tests["selected_at"] < study.tests["missing"]).any():
        rate = study.spec["select_at"]
        yield Caution(
            f"Parameters were chosen at {percent(rate)} missing (select_at), so the choice has "
            "seen cells that higher rates hide."
        )


def _left_out(study: Study) -> Iterator[Caution]:
    if study.metric != study.spec["select_by"]:
        undefined = metric_name(study.spec["select_by"])
        yield Caution(f"On this data {undefined} is undefined, so another metric stands in.")
    for dataset in study.datasets:
        merits = study.merits(dataset)
        if methods := [name for name in study.methods if name not in merits]:
            yield Caution(f"Too few results to be compared on {dataset}: {listed(methods)}.")
        n_trials = study.tests[study.tests["dataset"] == dataset].groupby(TRIAL).ngroups
        if len(merits) < n_trials:
            yield Caution(
                f"On {dataset}, only {len(merits)} of {n_trials} combinations of rate and seeds "
                "have a score from every compared method. The answer rests on those."
            )
    overall = study.merits_by_dataset()
    if datasets := [name for name in study.details["datasets"] if name not in overall.index]:
        yield Caution(
            f"The answer leaves out {listed(datasets)}, where {metric_name(study.metric)} is "
            "undefined or results are lacking."
        )


def _by_dataset(study: Study) -> Table:
    rows = []
    for dataset in study.datasets:
        verdict = verdicts.on_dataset(study, study.merits(dataset))
        rows.append(
            [
                dataset,
                verdict.leader,
                number(verdict.merit * sign(study.metric)),
                verdict.runner_up or "–",
                number(next(iter(verdict.leads.values()), None)),
                verdict.describe_noise() if verdict.leads else "–",
            ]
        )
    return Table(
        "answer",
        "The leader on each dataset",
        ["dataset", "leader", metric_heading(study.metric), "next", "lead", "the lead is"],
        rows,
        "Means over the rates and seeds that all compared methods have. Noise is judged at 5% by "
        f"the corrected resampled t-test, which needs {verdicts.FEWEST_SPLITS} random splits. "
        "The lead over every other method must pass it.",
    )


def _validation_so_far(study: Study) -> Iterator[Table]:
    keys, direction = ["dataset", "missing", "method"], sign(study.metric)
    means = study.fits("validation").groupby([*keys, "params"], sort=False)[study.metric].mean()
    best = (means.dropna() * direction).groupby(keys, sort=False).max() * direction
    if len(best):
        yield Table(
            "validation",
            "Each method's best grid point so far",
            [*keys, metric_heading(study.metric)],
            [
                [dataset, percent(rate), method, number(score)]
                for dataset, rate, method, score in best.reset_index().itertuples(index=False)
            ],
            "These are validation scores over the folds that have run. They are no test.",
        )

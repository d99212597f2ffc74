"""What went wrong, and what is needed to repeat the sweep."""

from collections.abc import Iterator

import pandas as pd

from labelgap.pipeline.report.blocks import Block, Section, Table, number
from labelgap.pipeline.report.study import Study
from labelgap.pipeline.wording import listed, percent

_PROTOCOL = ("split", "test_size", "split_seeds", "pattern", "mask_seeds", "folds", "select_by")


def problems(study: Study) -> Section:
    blocks: list[Block] = [*_counts(study, "error", "failed")]
    failed = study.results[study.results["status"] == "failed"]
    if len(failed):
        rows = [
            [fit["dataset"], fit["method"], percent(fit["missing"])]
            + [number(fit[seed], "d") for seed in ("split_seed", "mask_seed")]
            + ["test" if pd.isna(fit["fold"]) else f"fold {fit['fold']:.0f}"]
            + [fit["params"], fit["error"]]
            for fit in failed.to_dict("records")
        ]
        headers = ["dataset", "method", "missing", "split seed", "mask seed", "stage"]
        table = Table("failed fits", "Every failed fit", [*headers, "parameters", "cause"], rows)
        blocks.append(Section("Each of them", [table], folded=True))
    else:
        blocks.append("No fit failed.")
    return Section("Failed fits", [*blocks, *_counts(study, "warning", "warned")])


def setting(study: Study) -> Section:
    sizes = ("rows", "features", "labels")
    rows = [
        [name, *(number(data[size], ",") for size in sizes), data["sha256"][:16]]
        for name, data in study.provenance["datasets"].items()
    ]
    unused = "test_size" if study.spec["split"] == "standard" else None
    protocol = "; ".join(f"{key} = {study.spec[key]}" for key in _PROTOCOL if key != unused)
    versions = [f"{name} {version}" for name, version in study.provenance["versions"].items()]
    blocks: list[Block] = [
        Table("datasets", "Datasets", ["dataset", *sizes, "digest"], rows),
        f"The protocol: {protocol}.",
        f"Run with {listed(versions)}.",
    ]
    return Section("Setting", blocks)


def _counts(study: Study, column: str, verb: str) -> Iterator[Table]:
    counts = study.results.value_counts(["dataset", "method", column]).reset_index()
    rows = [[*place, number(n, ","), cause] for *place, cause, n in counts.itertuples(index=False)]
    if rows:
        yield Table(verb, f"Fits that {verb}", ["dataset", "method", "fits", "cause"], rows)

"""The commands that show datasets."""

from typing import Annotated

import typer

from labelgap.pipeline.cli.exits import plain_errors
from labelgap.pipeline.cli.options import Ignore, Labels, Unmarked, parse_labels, parse_names

_MAX_LABELS_SHOWN = 50


def describe(
    data: Annotated[str, typer.Argument(help="A file, a folder or a registered name.")],
    labels: Labels = None,
    ignore: Ignore = None,
    unmarked: Unmarked = None,
) -> None:
    """Show a dataset's size and labels, and columns that look like ids or leaks."""
    with plain_errors():
        import numpy as np

        from labelgap.algorithms.label_statistics import positive_shares
        from labelgap.pipeline.dataset import Dataset
        from labelgap.pipeline.loading import read_source
        from labelgap.pipeline.tables import printing
        from labelgap.pipeline.tables.describing import describe_dataset
        from labelgap.pipeline.terminal import print_table

        found = read_source(data, parse_labels(labels), parse_names(ignore), unmarked=unmarked)
        if not isinstance(found, Dataset):
            printing.print_columns(found)
            found = found.data
        print_table("Summary", ["figure", "value", ""], [describe_dataset(found)], [1])
        names, Y = found.label_names[:_MAX_LABELS_SHOWN], found.Y[:, :_MAX_LABELS_SHOWN]
        printing.print_by_label(
            "Labels" if names == found.label_names else f"The first {len(names)} labels",
            names,
            {
                "yes": (Y == 1).sum(axis=0),
                "no": (Y == 0).sum(axis=0),
                "unknown": np.isnan(Y).sum(axis=0),
                "share of yes": positive_shares(Y),
            },
        )
        if not printing.print_leaks(found):
            print("No column looks like a leak.")


def datasets() -> None:
    """List the datasets that are known by name."""
    from labelgap.pipeline.registry import data_home, registered_datasets
    from labelgap.pipeline.terminal import print_table

    rows = [
        [
            name,
            *(f"{size:,}" for size in (entry.rows, entry.features, entry.labels)),
            "yes" if entry.is_downloaded() else "no",
            f"{entry.credit}. Licence: {entry.licence}",
        ]
        for name, entry in registered_datasets().items()
    ]
    print_table(
        f"Datasets are downloaded on first use into {data_home()} (set by LABELGAP_DATA).",
        ["name", "rows", "features", "labels", "on disk", "made by"],
        [rows],
        (1, 2, 3),
    )

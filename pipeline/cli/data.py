"""The commands that show datasets."""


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

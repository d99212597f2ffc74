"""The `labelgap` command. Slow libraries load inside the commands, after the cheap checks."""

from importlib.metadata import version
from typing import Annotated

import typer

from labelgap.pipeline.cli import data, sweeps, tables

app = typer.Typer(
    help="Multi-label learning when many labels are unknown.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"labelgap {version('labelgap')}")
        raise typer.Exit


@app.callback()
def _common_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


for command in (
    *(sweeps.sweep, sweeps.report, sweeps.ui),
    *(data.datasets, data.describe),
    *(tables.fill, tables.audit, tables.train, tables.predict, tables.example),
):
    app.command()(command)

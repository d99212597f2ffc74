"""The commands that run sweeps and show their results."""

import shlex
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from labelgap.pipeline.cli.exits import plain_errors


def sweep(
    spec: Annotated[str, typer.Argument(help="A TOML file, or the name of a built-in.")] = "demo",
    out: Annotated[
        Path | None, typer.Option(help="The output folder.  [default: results/NAME]")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            help="Join this Ray cluster instead of starting a local one.", envvar="LABELGAP_ADDRESS"
        ),
    ] = None,
    nodes: Annotated[
        int | None,
        typer.Option(min=1, help="Nodes to wait for.  [default: those of the cluster launcher]"),
    ] = None,
    cpus: Annotated[int | None, typer.Option(min=1, help="CPUs to use.  [default: all]")] = None,
    tracking_uri: Annotated[
        str | None, typer.Option(help="Log to this MLflow server instead of the output folder.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the spec and data, and print the plan's size.")
    ] = False,
) -> None:
    """Compare methods over datasets, masks and grids. Running it again resumes."""
    with plain_errors():
        from labelgap.pipeline.processes import collect_garbage_rarely
        from labelgap.pipeline.spec import load_spec

        file = load_spec(spec)
        collect_garbage_rarely()

        from labelgap.pipeline.cli import sweep_output
        from labelgap.pipeline.folder import EXPORTS, REPORT, RESULTS, default_folder
        from labelgap.pipeline.plan import make_plan
        from labelgap.pipeline.ray_backend.tasks import Cluster
        from labelgap.pipeline.runner import run_sweep

        plan = make_plan(file)
        if dry_run:
            sweep_output.print_plan(plan)
            return
        folder = out or default_folder(plan.spec.name)
        try:
            # Ray prints its notices on standard output, which is for results.
            with redirect_stdout(sys.stderr):
                finished = run_sweep(plan, folder, Cluster(address, cpus, nodes), tracking_uri)
        except KeyboardInterrupt:
            print(
                f"Stopped. Finished fits are kept in {folder}; run again to resume.",
                file=sys.stderr,
            )
            raise typer.Exit(130) from None

    results = finished.results
    sweep_output.print_results(plan, results)
    print(f"{len(results):,} fits ({finished.n_computed:,} computed now): {folder / RESULTS}")
    if finished.has_report:
        print(f"The report: {folder / REPORT}")
        print(f"Its tables (LaTeX, CSV, Markdown) and figures: {folder / EXPORTS}")
    if finished.links is not None:
        if tracking_uri is None:
            print(f"Open them in MLflow: {shlex.join([_own_command(), 'ui', str(folder)])}")
        _print_links(finished.links)
    sweep_output.print_problems(results)
    for problem in finished.problems:
        print(problem, file=sys.stderr)
    if finished.problems or results["error"].notna().any():
        raise typer.Exit(1)


def report(folder: Annotated[Path, typer.Argument(help="A sweep's output folder.")]) -> None:
    """Write report.html and its tables and figures, also for an unfinished sweep."""
    with plain_errors():
        from labelgap.pipeline.folder import REPORT
        from labelgap.pipeline.report.writing import write_report

        write_report(folder)
    print(folder / REPORT)


def ui(
    folder: Annotated[
        Path | None,
        typer.Argument(help="A sweep's output folder.  [default: the newest in results/]"),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="[default: 5000, or else a free one]")
    ] = None,
) -> None:
    """Open a sweep's runs in MLflow, until Ctrl-C."""
    with plain_errors():
        from labelgap.pipeline.tracking.ui import find_folder, serve

        folder = find_folder(folder)
        print(f"Starting MLflow on {folder}. Press Ctrl-C to stop it.", file=sys.stderr)
        try:
            with serve(folder, port) as (links, server):
                _print_links(links)
                raise typer.Exit(server.wait())
        except KeyboardInterrupt:
            return


def _print_links(links: dict[str, str]) -> None:
    for title, link in links.items():
        print(f"{link}  ({title})", flush=True)


def _own_command() -> str:
    """Return a way to call this installation that also works when it is not on the PATH."""
    script = shutil.which("labelgap", path=Path(sys.executable).parent)
    if script is None or script == shutil.which("labelgap"):
        return "labelgap"
    path = Path(script)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

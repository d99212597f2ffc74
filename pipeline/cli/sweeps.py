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
        from labelgap.pipeline.spec import load_spec

        file = load_spec(spec)

        from labelgap.pipeline import sweep_output, terminal
        from labelgap.pipeline.folder import RESULTS, default_folder
        from labelgap.pipeline.plan import make_plan
        from labelgap.pipeline.ray_backend.tasks import Cluster
        from labelgap.pipeline.runner import run_sweep
        from labelgap.pipeline.ui import runs_link

        plan = make_plan(file)
        if dry_run:
            sweep_output.print_plan(plan)
            return
        folder = out or default_folder(plan.spec.name)
        try:
            # Ray prints its notices on standard output, which is for results.
            with redirect_stdout(sys.stderr):
                finished = run_sweep(
                    plan, folder, terminal.progress, Cluster(address, cpus, nodes), tracking_uri
                )
        except KeyboardInterrupt:
            print(
                f"Stopped. Finished fits are kept in {folder}; run again to resume.",
                file=sys.stderr,
            )
            raise typer.Exit(130) from None

    results = finished.results
    sweep_output.print_results(plan, results)
    print(f"{len(results):,} fits ({finished.n_computed:,} computed now): {folder / RESULTS}")
    if finished.experiment_id is None:
        print(
            f"Logging to MLflow failed; run again to catch up. {finished.tracking_error}",
            file=sys.stderr,
        )
    elif tracking_uri is None:
        print(f"Open them in MLflow: {shlex.join([_own_command(), 'ui', str(folder)])}")
    elif tracking_uri.startswith("http"):
        link = runs_link(tracking_uri, finished.experiment_id)
        print(f"Open them in MLflow: {link}")
    sweep_output.print_problems(results)
    if finished.tracking_error or results["error"].notna().any():
        raise typer.Exit(1)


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
        from labelgap.pipeline.ui import find_folder, serve

        folder = find_folder(folder)
        print(f"Starting MLflow on {folder}. Press Ctrl-C to stop it.", file=sys.stderr)
        try:
            with serve(folder, port) as (link, server):
                print(link, flush=True)
                raise typer.Exit(server.wait())
        except KeyboardInterrupt:
            return


def _own_command() -> str:
    """Return a way to call this installation that also works when it is not on the PATH."""
    script = shutil.which("labelgap", path=Path(sys.executable).parent)
    if script is None or script == shutil.which("labelgap"):
        return "labelgap"
    path = Path(script)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

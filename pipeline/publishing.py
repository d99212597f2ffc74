"""The two views of saved results: the report, and MLflow. Whatever they raise, those are safe."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from labelgap.pipeline.plan import Plan
from labelgap.pipeline.report.writing import Map, start_report
from labelgap.pipeline.results import Results
from labelgap.pipeline.store import Store
from labelgap.pipeline.terminal import progress
from labelgap.pipeline.tracking import views
from labelgap.pipeline.tracking.records import records, report_record

_NO_REPORT = "Writing the report failed."
_NO_RUNS = "Logging to MLflow failed; run again to catch up."


class Publication:
    """Starts on the report at once, so that workers draw its figures while the driver logs."""

    def __init__(self, folder: Path, parallel_map: Map) -> None:
        self.problems: list[str] = []
        self.links: dict[str, str] | None = None
        """Views on an MLflow server, by their titles. None unless logging has succeeded."""
        self._folder, self._finish_report = folder, None
        with self._surviving(_NO_REPORT):
            self._finish_report = start_report(folder, parallel_map)

    def finish(self, plan: Plan, results: Results, store: Store, tracking_uri: str | None) -> bool:
        """Log the runs and write the report. Returns whether there is a report."""
        with self._surviving(_NO_RUNS):
            self.links = self._log(plan, results, store, tracking_uri)
        return self._has_report

    def _log(self, plan: Plan, results: Results, store: Store, uri: str | None) -> dict[str, str]:
        is_remote = uri is not None and not uri.startswith("sqlite:")
        runs = list(records(plan, results, store, self._folder, leave_machine=is_remote))
        with progress("Logging to MLflow", len(runs)) as advance:
            from labelgap.pipeline.tracking.client import Tracker  # Takes seconds to import.

            tracker = Tracker(self._folder, plan.spec.name, uri)
            tracker.set_tags(tags := views.view_tags(plan))
            for run in runs:
                tracker.keep(run)
                advance(1)
        if self._has_report:
            tracker.keep(report_record(self._folder))
        tracker.discard_the_rest()
        has_pages = uri is not None and uri.startswith("http")
        return views.links(str(uri), tracker.experiment_id, tags) if has_pages else {}

    @cached_property
    def _has_report(self) -> bool:
        if self._finish_report:
            with self._surviving(_NO_REPORT), progress("Writing the report", 1) as advance:
                self._finish_report()
                advance(1)
                return True
        return False

    @contextmanager
    def _surviving(self, problem: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problems.append(f"{problem} {error!r}")

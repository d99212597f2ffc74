"""AutoLabeler beside its peers. `run` times a few small sets; the command runs the whole protocol:

    python -m benchmarks.auto_labeler FOLDER [--sets ...] [--hidden ...] [--seeds ...] [--only ...]

Each result is kept in FOLDER and never measured twice, and the tables cover all that is there.
The whole protocol takes many hours of CPU, nearly all of it in the peers on the four large sets.
"""

import argparse
import json
import sys
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.auto_labeler_measures import MEASURES
from benchmarks.auto_labeler_peers import PEERS
from benchmarks.auto_labeler_tables import Results, tables
from benchmarks.auto_labeler_trials import CONFIRMATION, DEVELOPMENT, GENERATED, Trial
from benchmarks.timing import Comparison
from labelgap import EmptyLabelWarning


def run() -> Iterator[Comparison]:
    for name in ("emotions", "medical", "yeast", "enron"):
        loop, trees = (MEASURES[peer](Trial(name)) for peer in ("L2", "trees leaf=1"))
        peers = {
            1: ("tuned logistic loop", loop["seconds"], loop["ap"]),
            2: (
                "tuned logistic loop and extra trees",
                loop["seconds"] + trees["seconds"],
                max(loop["ap"], trees["ap"]),
            ),
        }
        for effort, (peer, seconds, ap) in peers.items():
            ours = MEASURES[f"effort={effort}"](Trial(name))
            quality = f"average precision {ours['ap']:.3f} against {ap:.3f}"
            work = f"AutoLabeler fit, effort={effort}"
            yield Comparison(work, name, peer, ours["seconds"], seconds, quality)


def _plan(sets: list[str], rates: list[float], seeds: list[int]) -> Iterator[tuple[Trial, str]]:
    """Accuracy is measured at every rate, and all else with 40% hidden."""
    compared = [*PEERS, "effort=2"]
    for name, rate, seed in product(sets, rates, seeds):
        trial = Trial(name, rate, seed)
        yield from product([trial], compared)
        if rate == 0.4:
            yield from product([trial], ["effort=1", "effort=3", "positives", "labelling"])
            yield from product([trial._replace(flipped=0.05)], [*compared, "cleanlab"])
            yield from product([trial._replace(flipped=0.2)], compared)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run AutoLabeler's benchmark.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="*", default=DEVELOPMENT + CONFIRMATION + GENERATED)
    parser.add_argument("--hidden", nargs="+", type=float, default=[0.4, 0.0, 0.2, 0.6])
    parser.add_argument("--flipped", nargs="+", type=float, default=[0.0, 0.05, 0.2])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", EmptyLabelWarning)
    for trial, measure in _plan(options.sets, options.hidden, options.seeds):
        path = options.folder / f"{'_'.join(map(str, (*trial, measure)))}.json"
        if measure in options.only and trial.flipped in options.flipped and not path.exists():
            print(path.stem, file=sys.stderr)
            with threadpool_limits(1):
                path.write_text(json.dumps(MEASURES[measure](trial)))
    print(tables(_read(options.folder)))


def _read(folder: Path) -> Results:
    results: Results = {}
    for path in folder.glob("*.json"):
        name, hidden, seed, flipped, measure = path.stem.rsplit("_", 4)
        trial = Trial(name, float(hidden), int(seed), float(flipped))
        results.setdefault(trial, {})[measure] = json.loads(path.read_text())
    return results


if __name__ == "__main__":
    main()

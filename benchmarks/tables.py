"""The whole `fill` command on 100,000 rows with a text column and 20 labels, beside 10,000."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.timing import LABELGAP, Comparison, peak_bytes
from labelgap.algorithms.arrays import Array

_LABELS = [f"topic_{number}" for number in range(20)]
_VOCABULARY, _TOPIC_WORDS = 50_000, 100


def run() -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        (few_seconds, few), (seconds, many) = (_fill(Path(folder), n) for n in (10_000, 100_000))
    quality = f"{seconds / few_seconds:.1f}× the time; {many}, against {few}"
    yield Comparison("labelgap fill", "100,000 rows", "10,000 rows", seconds, few_seconds, quality)


def _fill(folder: Path, n_rows: int) -> tuple[float, str]:
    """Return the command's CPU time, and its peak memory and accuracy."""
    table, out = folder / "table.csv", folder / "filled.csv"
    truth, blank = write_table(table, n_rows)
    command = [LABELGAP, "fill", str(table), "--labels", "topic_*", "--out", str(out)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    accuracy = ((pd.read_csv(out)[_LABELS] == "yes").to_numpy() == truth)[blank].mean()
    peak = peak_bytes(usage)
    return usage.ru_utime + usage.ru_stime, f"{peak / 1e9:.1f} GB and {accuracy:.1%} right"


def write_table(path: Path, n_rows: int) -> tuple[Array, Array]:
    """Write notes of about 35 words that follow Zipf's law. Return the labels and the blanks."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(
        ["".join(random.choice(letters, size)) for size in random.integers(3, 10, _VOCABULARY)]
    )
    frequencies = 1 / np.arange(1, _VOCABULARY + 1)
    topics = random.integers(500, _VOCABULARY, (len(_LABELS), _TOPIC_WORDS))
    truth = random.random((n_rows, len(_LABELS))) < np.linspace(0.03, 0.25, len(_LABELS))
    common = random.choice(_VOCABULARY, (n_rows, 30), p=frequencies / frequencies.sum())
    notes = []
    for filler, labels in zip(common, truth, strict=True):
        on = np.flatnonzero(labels)
        said = np.repeat(on, random.poisson(2, len(on)))
        telling = topics[said, random.integers(_TOPIC_WORDS, size=len(said))]
        notes.append(" ".join(words[random.permutation([*filler, *telling])]))
    blank = random.random(truth.shape) < 0.4
    cells = np.where(blank, "", np.where(truth, "yes", "no"))
    columns = {
        "id": np.arange(n_rows),
        "opened": np.datetime64("2020-01-01") + random.integers(2000, size=n_rows),
        "amount": (random.lognormal(4, 1, n_rows) * (1 + truth[:, 0])).round(2),
        "channel": random.choice(["email", "chat", "phone"], n_rows),
        "note": notes,
    }
    pd.DataFrame(columns | dict(zip(_LABELS, cells.T, strict=True))).to_csv(path, index=False)
    return truth, blank

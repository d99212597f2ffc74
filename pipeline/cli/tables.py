"""The commands that fill, check and label people's own tables."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labelgap.pipeline.cli.exits import plain_errors
from labelgap.pipeline.cli.options import (
    Ignore,
    Labels,
    Learner,
    Params,
    Table,
    Unmarked,
    check_output,
    parse_labels,
    parse_names,
    parse_params,
)
from labelgap.pipeline.errors import InputError

if TYPE_CHECKING:
    from labelgap.pipeline.tables.reading import Reading

_DEFAULT_LEARNER = "autolabeler"

Out = Annotated[Path, typer.Option(help="The .csv, .tsv, .xlsx or .parquet file to write.")]


def fill(
    table: Table,
    labels: Labels,
    out: Out,
    ignore: Ignore = None,
    unmarked: Unmarked = None,
    min_confidence: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="Leave a cell blank if its value is less likely than this."
        ),
    ] = 0.5,
    learner: Learner = _DEFAULT_LEARNER,
    param: Params = None,
) -> None:
    """Fill in a table's blank labels, and say how far to trust them."""
    with plain_errors():
        check_output(out, table)
        from labelgap.pipeline.loading import read_table
        from labelgap.pipeline.tables import printing, writing

        reading = read_table(table, parse_labels(labels), parse_names(ignore), unmarked)
        writing.check_format(out, reading.sheet)
        from labelgap.pipeline.tables.filling import fill_labels
        from labelgap.pipeline.tables.training import make_learner

        model = make_learner(learner, parse_params(param))
        _introduce(reading)
        with printing.learning_progress() as progress:
            filling = fill_labels(reading, model, min_confidence, progress)
        writing.write_sheet(reading.sheet, filling.edits, out)
        printing.print_filling(reading, filling)
        print(f"Wrote {out}.")


def audit(
    table: Table,
    labels: Labels,
    out: Out,
    ignore: Ignore = None,
    unmarked: Unmarked = None,
    top: Annotated[int, typer.Option(min=1, help="The most cells of each kind to list.")] = 200,
    learner: Learner = _DEFAULT_LEARNER,
    param: Params = None,
) -> None:
    """List the labels most likely to be wrong, and the blanks most worth labelling."""
    with plain_errors():
        check_output(out, table)
        from labelgap.pipeline.loading import read_table
        from labelgap.pipeline.tables import printing, writing

        writing.check_format(out)
        reading = read_table(table, parse_labels(labels), parse_names(ignore), unmarked)
        from labelgap.pipeline.tables.auditing import as_plain_text, audit_cells
        from labelgap.pipeline.tables.judging import judge_cells
        from labelgap.pipeline.tables.training import make_learner

        model = make_learner(learner, parse_params(param))
        _introduce(reading)
        with printing.learning_progress() as progress:
            judged = judge_cells(reading.data, model, reading.labels.only_positive, progress)
        findings = audit_cells(reading, judged.chances, top)
        is_text = out.suffix.lower() in (".csv", ".tsv")
        writing.write_frame(as_plain_text(findings) if is_text else findings, out)
        printing.print_audit(findings)
        print(f"Wrote {out}.")


def train(
    table: Annotated[str, typer.Argument(help="A table, or any other dataset.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    labels: Labels = None,
    ignore: Ignore = None,
    unmarked: Unmarked = None,
    learner: Learner = _DEFAULT_LEARNER,
    param: Params = None,
) -> None:
    """Learn from a table's known labels, and save the model for `predict`."""
    with plain_errors():
        check_output(out, table)
        import numpy as np

        from labelgap.pipeline.dataset import Dataset
        from labelgap.pipeline.loading import read_source

        found = read_source(table, parse_labels(labels), parse_names(ignore), unmarked=unmarked)
        from labelgap.pipeline.folder import replacing
        from labelgap.pipeline.model_file import Model, dump_model, foreign_types
        from labelgap.pipeline.tables import printing, training

        unfitted = training.make_learner(learner, parse_params(param))
        if isinstance(found, Dataset):
            data, only_positive = found, np.zeros(len(found.label_names), dtype=bool)
        else:
            data, only_positive = found.data, found.labels.only_positive
            _introduce(found)
        with printing.learning_progress() as progress:
            trained = training.train(data, unfitted, only_positive, progress)
        names = data.feature_names, data.label_names
        content = dump_model(Model(trained.preprocessor, trained.learner, *names, data.schema))
        with replacing(out) as draft:
            draft.write_bytes(content)
        printing.print_training(trained, data.label_names, only_positive)
        print(f"Wrote {out}.")
        if own_types := foreign_types(content):
            print(f"To use it, give `predict` the option --trust {','.join(own_types)}")


def predict(
    model: Annotated[Path, typer.Argument(help="A file that `train` wrote.")],
    table: Table,
    out: Out,
    trust: Annotated[
        list[str] | None,
        typer.Option(help="Classes of your own in the model, whose code may run: module.Class."),
    ] = None,
) -> None:
    """Label a table's rows with a saved model. Columns are matched by name."""
    with plain_errors():
        check_output(out, table, model)
        if not model.is_file():
            raise InputError(f"{model} is not a file. Make a model with `labelgap train`.")
        from labelgap.pipeline.model_file import load_model
        from labelgap.pipeline.tables import writing
        from labelgap.pipeline.tables.predicting import predict_labels, read_features

        if trust:  # `train` found them here too.
            sys.path.append(str(Path.cwd()))
        loaded = load_model(model, parse_names(trust))
        sheet, X = read_features(loaded, table)
        writing.check_format(out, sheet)
        writing.write_sheet(sheet, predict_labels(loaded, sheet, X), out)
        print(f"Wrote {out}: {sheet.n_rows:,} rows, with {len(loaded.label_names):,} labels each.")


def example(
    out: Annotated[Path, typer.Argument(help="The file to write.")] = Path("tickets.csv"),
) -> None:
    """Write a made-up table of support tickets, to try the other commands on."""
    with plain_errors():
        if out.exists():
            raise InputError(f"{out} exists already. Give another name.")
        check_output(out)
        from labelgap.pipeline.tables import writing
        from labelgap.pipeline.tables.example import LABELS, example_table

        writing.check_format(out)
        writing.write_frame(example_table(), out)
        print(f"Wrote {out}. Try:")
        print(f"  labelgap fill {out} --labels {','.join(LABELS)} --out filled{out.suffix}")


def _introduce(reading: "Reading") -> None:
    from labelgap.pipeline.tables import printing

    printing.print_columns(reading)
    printing.print_leaks(reading.data)

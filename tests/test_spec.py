"""Bad input is refused with one message, before any work."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from sweeps import HEAD, WSML_GRID, sweep, write_spec
from typer.testing import CliRunner

from labelgap.pipeline.cli import app
from labelgap.pipeline.plan import make_plan
from labelgap.pipeline.spec import load_spec

DATA = 'datasets = ["toy.arff"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets = [", "not valid TOML"),
        (
            'dataset = ["toy.arff"]\n' + WSML_GRID,
            "dataset: this key is not known. Did you mean 'datasets'?",
        ),
        (WSML_GRID, "datasets: this key is required"),
        (DATA, "methods: this key is required"),
        (DATA + 'methods = ["wsml"]', "such as [methods.wsml]"),
        (DATA + "missing = [20]\n" + WSML_GRID, "missing[0]: Input should be less than 1"),
        (DATA + "missing = [nan]\n" + WSML_GRID, "missing[0]"),
        (DATA + "mask_seeds = [1, 1]\n" + WSML_GRID, "listed once"),
        (DATA + "folds = 1\n" + WSML_GRID, "folds"),
        (DATA + "folds = 70\n" + WSML_GRID, "64 training rows are too few for 70 folds"),
        (DATA + 'split = "standard"\n' + WSML_GRID, "no standard split"),
        (DATA + 'select_by = "f1_micro"\n' + WSML_GRID, "select_by: 'f1_micro' is not known"),
        (DATA + 'pattern = "row"\n' + WSML_GRID, "Did you mean 'rows'?"),
        (DATA + 'scaling = "standardise"\n' + WSML_GRID, "Did you mean 'standard'?"),
        (DATA + "[methods.wsm]", "Did you mean 'wsml'?"),
        (DATA + "[methods.wsml]\nlamda1 = 1", "Did you mean 'lambda1'?"),
        (DATA + "[methods.wsml]\nfolds = 3", "above the first [table]"),
        (DATA + "[methods.wsml]\nlambda1 = [1, -1]", "lambda1 must be a finite number"),
        (DATA + "[methods.wsml]\nlambda1 = { uniform = [0, 1] }", "needs a number of `samples`"),
        (DATA + "[methods.wsml]\nsamples = 2\nlambda1 = { log_uniform = [0, 1] }", "0 < low"),
        (DATA + "[methods.wsml]\nlambda1 = []", "lambda1 lists no value"),
        (DATA + '[methods.wsml]\ncoding = "centered"', "'centred'"),
        (DATA + '[methods.wsml]\nthreshold = "best"', "threshold"),
        (DATA + '[methods.mine]\nlearner = "nowhere:Thing"', "cannot be imported"),
        (DATA + '[methods.mine]\nlearner = "pathlib:Path"', "needs fit, predict"),
        (DATA + '[methods.binaryrelevance]\nestimator = "svm"', '"module:Class"'),
        (DATA + "[methods.binaryrelevance]\nestimator__C = 1", "needs a key estimator"),
        (DATA + '[methods.rakel]\nestimator = "sklearn.svm:SVC"\nC = 9', "Write estimator__C"),
        (DATA + '[methods.m]\nlearner = "sklearn.svm.SVC"', "Did you mean 'sklearn.svm:SVC'?"),
        (DATA + '[methods.m]\nlearner = "sklearn.svm:SVC"', "cannot learn from unknown labels"),
        (DATA + '[methods.m]\nlearner = "mine.py:Mine"', "no .py"),
        (DATA + "[methods.wsml]\nfit_intercept = True", "It writes true"),
        ('datasets = ["toy.arf"]\n' + WSML_GRID, "toy.arff"),
        ('datasets = ["toy.arff", "./toy.arff"]\n' + WSML_GRID, "two datasets are called 'toy'"),
        ('datasets = [{ path = "toy.arff", lables = 2 }]\n' + WSML_GRID, "Did you mean 'labels'?"),
    ],
)
def test_a_wrong_spec_is_refused(tmp_path, text, message):
    run = sweep(tmp_path, text)
    assert (run.exit_code, run.stdout) == (2, "")
    assert run.stderr.count("\n") == 1
    assert message in run.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("last_row", ["1,2", "0," * 15 + "2", "inf" + ",0" * 15])
def test_a_wrong_data_file_is_refused(tmp_path, last_row):
    write_spec(tmp_path)
    with (tmp_path / "toy.arff").open("a") as file:
        file.write(last_row)
    run = sweep(tmp_path)
    assert run.exit_code == 2
    assert "toy.arff" in run.stderr
    assert "line 99" in run.stderr
    assert not (tmp_path / "out").exists()


def test_defaults_and_a_spec_saved_on_windows(tmp_path):
    path = write_spec(tmp_path)
    path.write_bytes(b'\xef\xbb\xbfdatasets = "toy.arff"\r\n[methods.WSML]\r\n')
    spec = make_plan(load_spec(str(path))).spec
    assert (spec.name, spec.missing, spec.mask_seeds) == ("toy", [0.2, 0.4, 0.6], [0, 1, 2])
    assert (spec.split, spec.test_size, spec.split_seeds, spec.folds) == ("random", 0.2, [0], 5)


def test_a_dry_run_counts_the_fits_and_writes_nothing(tmp_path):
    run = sweep(tmp_path, HEAD + WSML_GRID + "[methods.binaryrelevance]", "--dry-run")
    assert run.exit_code == 0
    assert f"{2 * 2 * 2 + 2 + 2} fits in all" in run.stdout
    assert not (tmp_path / "out").exists()


def test_the_demo_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELGAP_DATA", str(tmp_path))
    (data,) = make_plan(load_spec("demo")).datasets.values()
    assert set(data.Y.sum(axis=1)) == {1, 2}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [["--help"], ["datasets"], ["sweep", "no-such-spec"]])
def test_quick_commands_load_no_slow_library(arguments):
    script = (
        "import atexit, sys; from labelgap.pipeline.cli import app;"
        "atexit.register(lambda: print({'ray', 'mlflow', 'sklearn'} & set(sys.modules))); app()"
    )
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert run.stdout.endswith("set()\n")
    assert ("enron" in run.stdout) == (arguments == ["datasets"])


def test_a_table_spelt_anew_keeps_its_scores_but_not_its_model(tmp_path):
    spec = tmp_path / "s.toml"
    spec.write_text('datasets = [{ path = "t.csv", labels = ["a"] }]\n[methods.wsml]')

    def keys(words):
        rows = [f"{i % 7},{words[i % 2]}" for i in range(30)]
        (tmp_path / "t.csv").write_text("\n".join(["x,a", *rows]))
        plan = make_plan(load_spec(str(spec)))
        job = plan.test_job(next(plan.trials()), "wsml", ["{}"])
        return plan.key(job), plan.model_key(job)

    before, again, after = keys("01"), keys("01"), keys(["no", "yes"])
    assert before == again
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"labelgap {version('labelgap')}\n"

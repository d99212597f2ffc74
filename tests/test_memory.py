import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from scipy import sparse

from labelgap import BinaryRelevance, RankSVM
from labelgap.algorithms import memory
from labelgap.algorithms.memory import require_memory

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads limits that Linux sets")


@pytest.fixture(autouse=True)
def machine_of_64_gb(monkeypatch):
    monkeypatch.delenv("LABELGAP_MEMORY_GB", raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=64e9))


def refusal(n_bytes):
    with pytest.raises(MemoryError) as caught:
        require_memory(n_bytes, "This", "Use that.")
    return str(caught.value)


def test_a_fit_may_take_8_gb_unless_the_user_allows_more(monkeypatch):
    monkeypatch.setattr(memory, "_system_limits", lambda: [(64e9, "this machine has")])
    require_memory(8e9, "This", "Use that.")
    assert refusal(8.4e9) == (
        "This would need about 8.4 GB, but one fit may take 8 GB. Use that. "
        "To allow more, set the environment variable LABELGAP_MEMORY_GB."
    )
    monkeypatch.setenv("LABELGAP_MEMORY_GB", "100")
    require_memory(60e9, "This", "Use that.")
    assert refusal(70e9) == "This would need about 70 GB, but this machine has 64 GB. Use that."


@pytest.mark.parametrize("text", ["16GB", "0", "-1", "nan"])
def test_a_bad_budget_is_named(monkeypatch, text):
    monkeypatch.setenv("LABELGAP_MEMORY_GB", text)
    with pytest.raises(ValueError, match=f"LABELGAP_MEMORY_GB must be .* '{text}'"):
        require_memory(1, "This", "Use that.")


def test_a_kernel_on_twenty_thousand_rows_is_refused():
    X = np.random.default_rng(0).normal(size=(21_000, 1))
    with pytest.raises(MemoryError, match=r"would need about 14 GB.*BinaryRelevance"):
        RankSVM(kernel="rbf").fit(X, np.hstack([X > 0, X < 0]))


def test_more_coefficients_than_fit_are_refused():
    X, Y = sparse.eye_array(2, 10**6, format="csr"), np.tile([[0], [1]], 100_000)
    with pytest.raises(MemoryError, match=r"100,000 labels .* would need about 2,400 GB.*MLkNN"):
        BinaryRelevance().fit(X, Y)


@linux_only
def test_only_what_is_left_of_the_address_space_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**9
    monkeypatch.setattr("resource.getrlimit", lambda _: (limit, limit))
    require_memory(0.5e9, "This", "Use that.")
    assert "(ulimit -v) leaves" in refusal(1.1e9)


@linux_only
@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": 2 * 10**9}),
        ("0::/job/step", {"job/memory.max": 2 * 10**9, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/a:b\n0::/", {"memory/memory.limit_in_bytes": 2 * 10**9}),
    ],
    ids=["container", "parent group", "version 1"],
)
def test_a_control_group_sets_the_limit(tmp_path, monkeypatch, groups, files):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    limits = memory._cgroup_limits(tmp_path)
    monkeypatch.setattr(memory, "_cgroup_limits", lambda _: limits)
    require_memory(2e9, "This", "Use that.")
    assert refusal(3e9).endswith("(cgroup) is limited to 2 GB. Use that.")


def test_a_system_without_control_groups_has_no_such_limit(tmp_path):
    assert memory._cgroup_limits(tmp_path) == []

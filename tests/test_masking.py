import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from labelgap import hide_labels
from labelgap.algorithms.masking import PATTERNS

Y = (np.random.default_rng(99).random((200, 8)) < 0.4).astype(float)
DRAWN = np.random.default_rng(3).random(Y.shape) < 0.3


@pytest.mark.parametrize(
    ("pattern", "replacement"), [("random", np.nan), ("positives", 0), ("flip", 1 - Y)]
)
def test_cell_patterns_change_exactly_the_drawn_cells(pattern, replacement):
    assert_array_equal(hide_labels(Y, 0.3, pattern, 3), np.where(DRAWN, replacement, Y))


def test_rows_are_hidden_whole():
    share = np.isnan(hide_labels(Y, 0.3, "rows", 0)).mean(axis=1)
    assert set(share) == {0, 1}
    assert share.mean() == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.9])
def test_rates_differ_by_label_around_their_mean(rate):
    first, second = (
        np.isnan(hide_labels(np.ones((5000, 8)), rate, "per_label", seed)).mean(axis=0)
        for seed in (0, 1)
    )
    assert first.mean() == pytest.approx(rate, abs=0.01)
    assert np.ptp(first) > 0.1
    assert np.abs(first - second).max() > 0.05


def test_rates_can_be_given_by_label():
    hidden = hide_labels(np.ones((5000, 3)), [0, 0.25, 1], "per_label", 0)
    assert_allclose(np.isnan(hidden).mean(axis=0), [0, 0.25, 1], atol=0.02)


@pytest.mark.parametrize("pattern", PATTERNS)
@given(rates=st.tuples(st.floats(0, 1), st.floats(0, 1)), seed=st.integers(0, 100))
def test_higher_rates_contain_lower_ones(pattern, rates, seed):
    low, high = (hide_labels(Y, rate, pattern, seed) != Y for rate in sorted(rates))
    assert not (low & ~high).any()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_mask_does_not_depend_on_the_values(pattern):
    masks = (np.isnan(hide_labels(labels, 0.4, pattern, 0)) for labels in (Y, 1 - Y))
    assert_array_equal(*masks)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("rate", [0, 1])
def test_unknown_cells_stay_unknown_and_the_input_is_kept(pattern, rate):
    gapped = np.where(DRAWN, np.nan, Y)
    hidden = hide_labels(gapped, rate, pattern, 0)
    assert np.isnan(hidden[DRAWN]).all()
    assert not np.shares_memory(hidden, gapped)
    assert_array_equal(gapped, np.where(DRAWN, np.nan, Y))


def test_data_frames_keep_their_names_and_sparse_input_works():
    frame = pd.DataFrame(Y.astype(int), index=np.arange(200) * 2, columns=list("abcdefgh"))
    pd.testing.assert_frame_equal(hide_labels(frame, 0.3, random_state=3), frame.mask(DRAWN))
    assert_array_equal(np.isnan(hide_labels(sparse.csr_array(Y), 0.3, random_state=3)), DRAWN)


@pytest.mark.parametrize("rate", [-0.1, 20, np.nan, "0.2", None, True, [0.1, 0.2]])
@pytest.mark.parametrize("pattern", ["random", "per_label"])
def test_bad_rates_are_refused(rate, pattern):
    with pytest.raises(ValueError, match="rate must be a number from 0 to 1"):
        hide_labels(Y, rate, pattern)


def test_a_misspelt_pattern_gets_the_choices():
    with pytest.raises(ValueError, match="'positives'"):
        hide_labels(Y, 0.2, "positive")

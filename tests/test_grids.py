import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from labelgap.pipeline.grids import grid_points

RANGES = {
    "a": {"log_uniform": [1e-5, 10]},
    "b": {"uniform": [-1, 3]},
    "c": {"integers": [2, 4]},
    "d": ["x", "y"],
    "e": 7,
}


def test_samples_follow_their_distributions():
    points = [json.loads(point) for point in grid_points(RANGES, 2000, seed=0)]
    a, b, c, d, e = ([point[key] for point in points] for key in RANGES)
    assert stats.kstest(a, stats.loguniform(1e-5, 10).cdf).pvalue > 0.01
    assert stats.kstest(b, stats.uniform(-1, 4).cdf).pvalue > 0.01
    assert abs(np.corrcoef(np.log(a), b)[0, 1]) < 0.1
    assert (set(c), set(d), set(e)) == ({2, 3, 4}, {"x", "y"}, {7})


@given(seed=st.integers(0, 2**32 - 1), samples=st.integers(1, 30))
def test_more_samples_only_add_points(seed, samples):
    few = grid_points(RANGES, samples, seed)
    reordered = dict(reversed(RANGES.items()))
    assert grid_points(reordered, samples + 5, seed)[:samples] == few
    assert grid_points(RANGES, samples, seed + 1) != few


def test_a_huge_grid_is_sampled_without_being_listed_and_a_small_one_is_exhausted():
    assert len(set(grid_points({key: list(range(100)) for key in "abcdefgh"}, 50, 0))) == 50
    small = {"a": [1, 2], "b": [3, 4, 5]}
    assert sorted(grid_points(small, 100, 0)) == grid_points(small, None, 0)

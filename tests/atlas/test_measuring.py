import pandas as pd
import pytest

import jaxlb
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Computed, Sweep, measure


@pytest.mark.parametrize(
    ("size", "least_runs", "expected"),
    [
        ("quick", 0, []),
        ("default", 0, [{"runs": 5, "points": [{"bits": 2}]}]),
        ("full", 8, [{"runs": 8, "points": [{"bits": 3}, {"bits": 9}]}]),
    ],
)
def test_a_sweep_takes_its_values_at_the_size(size, least_runs, expected, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(jaxlb, "sweep", lambda experiment, out, **options: calls.append(options))
    points = [{"bits": BySize(1, 2, 3)}, BySize(None, None, {"bits": 9})]
    measure([Sweep("boxes", "boxes", runs=BySize(None, 5, 6), points=points)], tmp_path, size, least_runs)
    assert calls == expected


@pytest.mark.parametrize("threaded", [False, True])
def test_a_table_resumes_at_the_values_that_it_lacks(threaded, tmp_path):
    computed = []

    def square(value):
        computed.append(value)
        return pd.DataFrame({"square": [value**2]})

    squares = Computed("squares", square, each=BySize([2], [2, 3], None), threaded=threaded)
    measure([squares], tmp_path, "quick")
    measure([squares], tmp_path, "default")
    assert computed == [2, 3]
    assert Evidence(tmp_path).table("squares")["square"].tolist() == [4, 9]


def test_a_table_of_random_draws_is_computed_again_only_for_more_runs(tmp_path):
    computed = []

    def draws(runs):
        computed.append(runs)
        return pd.DataFrame({"run": range(runs)})

    for least_runs in (0, 2, 7, 5):
        measure([Computed("draws", draws, runs=3)], tmp_path, "default", least_runs)
    assert computed == [3, 7]


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(ValueError, match="no table 'squares'; run once without --redraw"):
        Evidence(tmp_path).table("squares")

"""Data from pandas, polars, NumPy and plain Python give what their file gives."""

import subprocess
import sys
from fractions import Fraction

import latentcheck as lc
import numpy as np
import pandas as pd
import polars as pl
import pytest

COLUMNS = {
    "id": ["a", "a", "b", "b", "b", "ç", "ç", None, "d", "d", "e"],
    "arm": [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0],
    "y": [1.234, 950, 1 / 3, None, 4.5, 2, 7, 1, 8, 3, 6],
}
FRAME = pd.DataFrame(COLUMNS)
FORMS = {
    "dict": COLUMNS,
    "pandas": FRAME,
    "nullable": FRAME.convert_dtypes(),
    "categories": FRAME.astype({"id": "category", "arm": "category"}),
    "objects": FRAME.astype(object),
    "index": FRAME.set_index("id"),
    "polars": pl.DataFrame(COLUMNS, strict=False),
    "records": FRAME.to_records(index=False),
    "masked": {**COLUMNS, "y": np.ma.masked_equal(FRAME["y"].fillna(-9).to_numpy(), -9)},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_bits_of_the_file(form, tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False, na_rep="NA")
    options = {"subject": "id", "value": "y", "by": "arm"}
    assert list(lc.estimate_mean(FORMS[form], **options)) == list(lc.estimate_mean(tmp_path / "data.csv", **options))


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame])
def test_long_ids_stay_apart(make):
    data = make({"id": [2**60, 2**60, 2**60 + 1], "y": [1.0, 3.0, 8.0]})
    rows = lc.estimate_mean(data, subject="id", value="y")
    assert [row.value for row in rows if row.quantity == "mu1"] == [5]


def test_counts_and_records():
    counts = {"k": range(4), "units": np.array([50, 20, 7, 2])}
    assert 20 in lc.estimate_sum(counts, count="k", frequency="units", at=0).value
    assert 8 in lc.estimate_species({"k": [1, 1, 1, 2, 2, 5, 9, 30]}, count="k").value
    survey = {"sex, as stated": ["f", "f", "m"], "w": [5, 5, 2]}
    assert lc.estimate_risk(survey, keys="sex, as stated", weight="w", records=True).risk[2] == pytest.approx(np.log(2))


def test_a_frame_supplies_the_design():
    studies = pd.DataFrame({"label": list("abc"), "v": [0.5, 0.2, 0.1]})
    model = lc.Model("y ~ normal(0, var = v)", fixed=studies)
    assert model.eval("Var[sum(y / v) / sum(1 / v)]").fraction == Fraction(1, 17)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"id": [1, 2], "y": [1, np.inf]}, "row 2, column `y`"),
        ({"id": [1, 2], "y": [1]}, "has 2 rows"),
        ({"id": [1, 2], "y": ["1,234", "2,500"]}, "decimal"),
        ({"id": [1, 2], "y": np.eye(2)}, "one value for each row"),
        (np.eye(2), "no named columns"),
        ({}, "no rows"),
    ],
)
def test_bad_data_are_refused(data, words):
    with pytest.raises(lc.InputError, match=words):
        lc.estimate_mean(data, subject="id", value="y")


def test_no_data_library_is_needed():
    script = "import sys, latentcheck; latentcheck.estimate_species({'k': [1, 2]}, count='k'); print(*sys.modules)"
    assert not {b"numpy", b"pandas", b"polars"} & set(subprocess.check_output([sys.executable, "-c", script]).split())

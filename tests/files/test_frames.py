import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftband.errors import DriftbandError
from driftband.tables.frames import find_column, like, to_polars


def test_find_column():
    assert find_column(["ID", "id"], "id") == "id"
    assert find_column([" Anon  Id"], "anon id") == " Anon  Id"
    with pytest.raises(DriftbandError, match="could be any of 'ID', 'id'"):
        find_column(["ID", "id"], "Id")
    with pytest.raises(DriftbandError, match="The columns are 'a', 'b'"):
        find_column(["a", "b"], "c")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([0.5, np.nan]), [0.5, None]),
        (pd.array([2**60 + 1, None]), [2**60 + 1, None]),
        (pd.array([True, None]), [True, None]),
        (pd.array(["NA", None], dtype="string[python]"), ["NA", None]),
        (pd.array(["NA", None], dtype="string[pyarrow]"), ["NA", None]),
        (pd.Categorical(["b", None], categories=["a", "b"]), ["b", None]),
        (pd.Categorical([3, None]), [3, None]),
        (pd.Series(["007", 7, np.nan], dtype=object), ["007", "7", None]),
        (pd.Series([np.int64(7), None], dtype=object), [7, None]),
        (pd.Series([1, 0.5, pd.NA], dtype=object), [1.0, 0.5, None]),
        (np.array(["2024-01-31", "NaT"], "datetime64[s]"), [datetime(2024, 1, 31), None]),
        (pd.to_datetime(["2024-01-31 01:00+01:00"]), [datetime(2024, 1, 31, tzinfo=UTC)]),
        (pd.period_range("2024-01", periods=1, freq="M"), [datetime(2024, 1, 1)]),
    ],
)
def test_pandas_columns(values, expected):
    table = pd.DataFrame({"x": values})
    before = table.copy(deep=True)
    assert to_polars(table)["x"].to_list() == expected
    pd.testing.assert_frame_equal(table, before)


def test_pandas_labels_and_index():
    table = pd.DataFrame({0: [1, 0], "other": [object(), 1]}, index=pd.Index([9, 8], name="t"))
    frame = to_polars(table, [0, "T"])
    assert frame.to_dict(as_series=False) == {"0": [1, 0], "T": [9, 8]}
    assert list(like(frame, table).columns) == [0, "T"]


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
def test_results_come_back_in_kind(kind):
    table = kind({"A": [1, 2], "b": ["x", "y"]})
    frame = to_polars(table, ["a"])
    assert frame.to_dict(as_series=False) == {"a": [1, 2]}
    assert type(like(frame, table)) is type(table)


def test_a_path_is_not_a_table():
    with pytest.raises(DriftbandError, match="not str"):
        to_polars("log.csv")


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_clean_csv_and_a_polars_table_load_no_other_library(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\n1,2\n")
    run(f"""
import sys, driftband.cli.console
assert not {{"polars", "numba", "numpy"}} & set(sys.modules)
from driftband.tables import frames
from driftband.tables import reading
from driftband.tables import writing
table = reading.read_table({str(tmp_path / "log.csv")!r}).frame
frames.like(frames.to_polars(table, ["a"]), table)
unwanted = {{"pandas", "pyarrow", "narwhals", "chardet", "fastexcel", "xlsxwriter"}}
assert not unwanted & set(sys.modules)
""")


def test_pandas_needs_no_pyarrow():
    run("""
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from driftband.tables.frames import like
from driftband.tables.frames import to_polars
when = pd.to_datetime(["2024-01-31 10:00Z", None])
table = pd.DataFrame({"k": ["a", None], "x": [0.5, None], "n": [1, 2], "t": when})
pd.testing.assert_frame_equal(like(to_polars(table), table), table)
""")

import math
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftband.errors import DriftbandError
from driftband.tables.archive import load, save

HEADER = {"rise": math.inf, "labels": ["é", 1], "visits": np.int64(3)}
ARRAYS = {"sums": np.arange(6.0).reshape(2, 3), "none": np.zeros(0, np.int32)}
TABLES = {"keys": pl.DataFrame({"id": ["007", None], "n": [1, 2]})}


def save_example(path):
    save(path, kind="example", version=2, header=HEADER, arrays=ARRAYS, tables=TABLES)
    return path


def assert_is_example(path):
    saved = load(path, kind="example", version=3)
    assert (saved.version, saved.header) == (2, HEADER)
    assert saved.tables["keys"].equals(TABLES["keys"])
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(saved.arrays[name], array, strict=True)
        assert saved.arrays[name].flags.writeable


def test_round_trip(tmp_path):
    assert_is_example(save_example(tmp_path / "a"))
    assert (tmp_path / "a").read_bytes() == save_example(tmp_path / "b").read_bytes()


def test_the_first_container_still_opens():
    assert_is_example(Path(__file__).with_name("container-1.driftband"))


def test_no_changed_byte_or_lost_end_gives_other_contents(tmp_path):
    whole = save_example(path := tmp_path / "a").read_bytes()
    refused = 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            assert_is_example(path)
        except DriftbandError as error:
            assert "damaged" in str(error)
            refused += 1
    assert refused > 0.8 * len(whole)
    for end in range(0, len(whole), 37):
        path.write_bytes(whole[:end])
        with pytest.raises(DriftbandError, match="damaged"):
            load(path, kind="example", version=2)


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = save_example(tmp_path / "a")
    with pytest.raises(DriftbandError, match="newer driftband"):
        load(path, kind="example", version=1)
    with pytest.raises(DriftbandError, match="'example', not a 'learner model'"):
        load(path, kind="learner model", version=1)
    with zipfile.ZipFile(path, "w") as other:
        other.writestr("notes.txt", "text")
    with pytest.raises(DriftbandError, match="saved by driftband"):
        load(path, kind="example", version=2)
    with pytest.raises(DriftbandError, match="Cannot read"):
        load(tmp_path / "absent", kind="example", version=2)


def test_objects_are_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        save(tmp_path / "a", kind="k", version=1, header={}, arrays={"a": np.array([{}])})
    assert not list(tmp_path.iterdir())

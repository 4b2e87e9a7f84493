"""An opponent model's file with valid checksums, but damaged contents."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyspiel
import pytest

from driftband.errors import DriftbandError
from driftband.games import OpponentModel
from driftband.games.base import KIND, VERSION
from driftband.tables import archive

GAME = pyspiel.load_game("kuhn_poker")
FORMAT_1 = Path(__file__).parents[1] / "games" / "opponent_v1.driftband"


@pytest.fixture(params=[1, 2])
def saved(request, tmp_path):
    OpponentModel.load(FORMAT_1, GAME).save(again := tmp_path / "again")
    parts = archive.load(FORMAT_1 if request.param == 1 else again, kind=KIND, version=VERSION)
    assert parts.version == request.param
    return parts


def check_refused(saved, path):
    archive.save(path, kind=KIND, **vars(saved))
    with pytest.raises(DriftbandError, match="is damaged"):
        OpponentModel.load(path, GAME)


@pytest.mark.parametrize(
    "harm",
    [
        lambda array: array[:-1],
        lambda array: np.full(array.shape, "x"),
        lambda array: np.full(array.shape, np.nan).astype(array.dtype),
        lambda array: np.full(array.shape, -7.5).astype(array.dtype),
    ],
    ids=["short", "text", "NaN", "negative"],
)
@pytest.mark.parametrize(
    "part",
    [
        ("slots", "states"),
        ("slots", "segments"),
        ("open_block",),
        ("counts",),
    ],
    ids=lambda part: part[-1],
)
def test_a_damaged_array_is_refused(saved, part, harm, tmp_path):
    harmed = {name: harm(array) for name, array in saved.arrays.items() if name.endswith(part)}
    check_refused(replace(saved, arrays=saved.arrays | harmed), tmp_path / "model")


@pytest.mark.parametrize("change", [{"hands": -5}, {"hands": "many"}, {"settings": 3}], ids=str)
def test_a_damaged_header_is_refused(saved, change, tmp_path):
    check_refused(replace(saved, header=saved.header | change), tmp_path / "model")

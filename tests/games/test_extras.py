"""Each application runs on its own library, and names the extra that brings it."""

import subprocess
import sys

import pytest

from tests.games.hands import three_handed

COMMAND = "from driftband.cli import main; main(['poker', 'hand.phh', '--report', 'hand.html'])"


def run_without(library, code, folder):
    program = f"import sys; sys.modules[{library!r}] = None; {code}"
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=folder
    )


@pytest.mark.parametrize(
    ("library", "code", "extra"),
    [
        ("pyspiel", "from driftband.games import OpponentModel", "games"),
        ("pokerkit", "from driftband.games import read_poker", "poker"),
        ("pokerkit", COMMAND, "poker"),
    ],
)
def test_a_missing_library_names_its_extra(library, code, extra, tmp_path):
    result = run_without(library, code, tmp_path)
    assert result.returncode == 1
    assert f'pip install ".[{extra}]"' in result.stderr
    assert ("Traceback" in result.stderr) == (code != COMMAND)


def test_poker_needs_no_openspiel(tmp_path):
    (tmp_path / "hand.phh").write_text(three_handed("p3 cbr 200", "p1 f", "p2 f"))
    code = "from driftband.games import PokerLog, read_poker; "
    code += f"assert isinstance(read_poker('hand.phh'), PokerLog); {COMMAND}"
    result = run_without("pyspiel", code, tmp_path)
    assert result.returncode == 0, result.stderr
    assert "1 hand, in order of file name" in result.stdout
    assert (tmp_path / "hand.html").exists()


def test_games_need_no_pokerkit(tmp_path):
    result = run_without("pokerkit", "from driftband.games import AdaptiveBot", tmp_path)
    assert result.returncode == 0, result.stderr

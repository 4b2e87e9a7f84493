"""Players' statistics from poker hand histories."""

from importlib.util import find_spec

if not find_spec("pokerkit"):
    raise ModuleNotFoundError(
        'Poker needs PokerKit. In your clone of driftband, run: pip install ".[poker]"'
    )

"""Track a drifting opponent at every information set of an OpenSpiel game, and answer it."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftband.games.bot import AdaptiveBot as AdaptiveBot
    from driftband.games.model import OpponentModel as OpponentModel
    from driftband.games.poker.log import PokerLog as PokerLog
    from driftband.games.poker.log import read_poker as read_poker
    from driftband.games.policies import FixedPolicy as FixedPolicy
    from driftband.games.repeated.bot import RepeatedBot as RepeatedBot
    from driftband.games.repeated.model import RepeatedModel as RepeatedModel
    from driftband.games.responses import Response as Response
    from driftband.games.responses import Solver as Solver

# Names load on first use, so that poker needs no OpenSpiel, and games no PokerKit.
_HOMES = {
    "AdaptiveBot": "bot",
    "FixedPolicy": "policies",
    "OpponentModel": "model",
    "PokerLog": "poker.log",
    "RepeatedBot": "repeated.bot",
    "RepeatedModel": "repeated.model",
    "Response": "responses",
    "Solver": "responses",
    "read_poker": "poker.log",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not (_HOMES[name].startswith("poker") or find_spec("pyspiel")):
        raise ModuleNotFoundError(
            f'{name} needs OpenSpiel. In your clone of driftband, run: pip install ".[games]"'
        )
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

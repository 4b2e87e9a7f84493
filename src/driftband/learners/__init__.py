"""Mastery from tutoring logs: who has mastered what, and how sure are we?"""

from driftband.learners.analysis import Analysis, analyse
from driftband.learners.backtesting import Backtest, backtest
from driftband.learners.live import Judgement, LiveLearners
from driftband.learners.model import LearnerModel, fit, load, start
from driftband.learners.simulation import simulate
from driftband.learners.standard import Standard
from driftband.learners.verdicts import VERDICTS

__all__ = [
    "VERDICTS",
    "Analysis",
    "Backtest",
    "Judgement",
    "LearnerModel",
    "LiveLearners",
    "Standard",
    "analyse",
    "backtest",
    "fit",
    "load",
    "simulate",
    "start",
]

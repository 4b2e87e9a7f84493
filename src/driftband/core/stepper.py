"""The single-event kernel, called with as little overhead as Python allows."""

import math

import numpy as np

from driftband.core.clock import Clock, Time
from driftband.core.model import Model
from driftband.errors import DriftbandError
from driftband.kernels import layout as at
from driftband.kernels import stream
from driftband.kernels.jit import bound_to


class Stepper:
    """`kernels.stream.step` for one model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        array = np.zeros(1)
        self.step = bound_to(stream.step, array, model.special, array, array, *[0.0] * 5)

    def work_for(self, state_size: int) -> np.ndarray:
        """Scratch space for a state of this size."""
        return np.zeros(stream.work_size(self.model.shape, state_size))

    def look(self, row: np.ndarray, state: np.ndarray, ticks: float | None = None) -> np.ndarray:
        """New scratch space that holds a state's reading, now or at `ticks`."""
        work = self.work_for(len(state))
        time = state[at.TIME] if ticks is None else ticks
        self.step(row, self.model.special, state.copy(), work, math.nan, time, 0.0, 0.0, 0.0)
        return work

    @staticmethod
    def later(clock: Clock, time: Time, state: np.ndarray) -> float:
        """`time` in ticks, unless the state is past it. On a clock of rows it is a row count."""
        ticks = (Clock("numbers") if clock.kind == "rows" else clock).ticks(time)
        if state[at.POT] and ticks < state[at.TIME]:
            raise DriftbandError(
                f"Cannot read at {clock.show(ticks)}: the stream has reached "
                f"{clock.show(state[at.TIME])}. For the past, ask track for the history."
            )
        return ticks

"""The single-event kernel, called with as little overhead as Python allows."""

import math
from typing import Any

import numpy as np

from driftband.core.clock import Clock, Time
from driftband.core.labels import SignalCodes
from driftband.core.model import Model
from driftband.core.streams import Streams
from driftband.errors import DriftbandError
from driftband.kernels import layout as at
from driftband.kernels import stream
from driftband.kernels.runtime.jit import bound_to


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


class StreamStepper(Stepper):
    """The single-event kernel, aimed at the states of numbered streams."""

    def __init__(self, streams: Streams) -> None:
        super().__init__(streams.model)
        self.streams = streams
        self.shortcuts: dict[type, Any] = {}
        self.codes = SignalCodes(streams.model.channels[0])
        self._rows, self._special = list(streams.model.arrays), streams.model.special
        self._work = self.work_for(int(streams.model.state_size(np.array(at.MAX_VISITS))))

    def row(self, number: int) -> np.ndarray:
        """A stream's packed model."""
        return self._rows[self.streams.channel_of[number] if len(self._rows) > 1 else 0]

    def state(self, number: int) -> np.ndarray:
        """A view of a stream's state."""
        pool = self.streams.pool
        start = pool.starts.item(number)
        return pool.slots[start : start + pool.sizes.item(number)]

    def take(self, number: int, *event: float) -> int:
        """Offer a stream an encoded event, and return the kernel's status."""
        row = self._rows[0] if len(self._rows) == 1 else self.row(number)
        return self.step(row, self._special, self.state(number), self._work, *event)

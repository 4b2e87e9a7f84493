"""Audited streams, read over a window that the user chose."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftband.core.batch import Batch
from driftband.core.channel import Channel
from driftband.core.given_windows import audited_range_and_band
from driftband.core.streams import Readings, Streams
from driftband.errors import DriftbandError
from driftband.kernels.audit.given import weigh_blocks
from driftband.kernels.rounds import Events
from driftband.kernels.stream import LATEST
from driftband.theory.assumptions import Assumptions
from driftband.tracking.settings import Window
from driftband.tracking.windowed import Windows


class AuditedWindows(Windows):
    """A window rests on the blocks that lie wholly inside it. Its other rows may have any truth."""

    def __init__(self, channels: Sequence[Channel], window: Window, **options: Any) -> None:
        if isinstance(window, Assumptions):
            raise DriftbandError("Theorem 1 needs a known channel. With a truth, give a length.")
        super().__init__(channels, window, **options)

    def check_chances(self, streams: np.ndarray, **options: bool) -> None:
        """As for `Streams`, whose states these have none of."""
        batch, plain = self._batch, Streams(self.model.channels, extras=self.model.extras)
        if len(batch.streams):
            given = Events(*(column if len(column) else None for column in batch.events))
            plain.update(batch.streams.repeat(np.diff(batch.edges)), given)
            plain.check_chances(streams, **options)

    def _readings_at(
        self, streams: np.ndarray, lasts: np.ndarray, order: np.ndarray | None
    ) -> Readings:
        events, edges, ends = self._batch.events, self._batch.edges, lasts + 1
        times = events.time if len(events.time) else np.arange(len(events.signal), dtype=float)
        counts = np.where(np.isnan(events.signal), 0, events.count if len(events.count) else 1)
        rows, audits = (
            np.r_[0, c.cumsum()].astype(np.int64)
            for c in (counts, counts * ~np.isnan(events.truth))
        )
        starts = _first_after(times, edges[streams], lasts, times[lasts] - self._length())
        sums, block_ends = self._blocks(self._batch)
        # A stream's first block begins with the stream, whatever the last one left open.
        owners = edges.searchsorted(block_ends) - 1
        block_starts = np.maximum(np.r_[0, block_ends[:-1]], edges[owners])
        first = rows[block_starts].searchsorted(rows[starts])
        inside = first, np.maximum(block_ends.searchsorted(ends, "right"), first)
        so_far, held = np.pad(sums.cumsum(axis=0), ((1, 0), (0, 0))), rows[ends] - rows[starts]
        places = np.maximum(first - owners.searchsorted(streams), 0)
        found = audited_range_and_band(self.model, so_far[inside[1]] - so_far[first], held, places)
        found = {name: v[:, self.reported.start : self.reported.stop] for name, v in found.items()}
        found |= {"visits": rows[ends] - rows[edges[streams]], "recent_visits": held}
        if self._is_timed(LATEST):
            found["recent_since"] = times[starts]
        extras = {"window_visits": held, "audits": audits[ends] - audits[starts]}
        if order is not None:
            found, extras = ({n: v[order] for n, v in each.items()} for each in (found, extras))
        return Readings(**found, extras=extras)

    def _blocks(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each block's sums, and the event after its last."""
        model, room = self.model, 4096
        scratch = model.blanks[0], model.blanks[0].copy(), np.zeros(model.sizes.round_size)
        while True:
            sums, ends = np.empty((room, model.sizes.sums_size)), np.empty(room, np.int64)
            count = weigh_blocks(
                model.layout, model.arrays[0], batch.edges, batch.events, scratch, sums, ends
            )
            if count <= room:
                return sums[:count], ends[:count]
            room = count


def _first_after(
    times: np.ndarray, low: np.ndarray, high: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """For each reading, the first event from `low` to `high` that is later than its limit."""
    while (low < high).any():
        middle = (low + high) // 2
        is_later = times[middle] > limits
        low = np.where(is_later, low, np.minimum(middle + 1, high))
        high = np.where(is_later, middle, high)
    return low

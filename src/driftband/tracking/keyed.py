"""A tracker of many streams, fed tables or single events."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from copy import deepcopy
from threading import RLock
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.channel import Rate
from driftband.core.clock import Clock, Span, Time
from driftband.core.drift import Drift
from driftband.core.labels import SignalCodes
from driftband.core.model import Sums
from driftband.core.stepper import Reading, Stepper
from driftband.errors import DriftbandError, warn_skipped
from driftband.kernels.rounds import Events
from driftband.tables import FilePath
from driftband.tables.frames import like
from driftband.tracking import audits, saving
from driftband.tracking.labelling import with_judge
from driftband.tracking.run import Run
from driftband.tracking.settings import Names, settings_from

_MOST_PENDING = 4096


class KeyedTracker:
    """Track any number of streams, a table or an event at a time. New keys enrol themselves.

    Its options are those of `track`. Feeding it in pieces gives the same values as feeding it
    everything at once, also when a round spans two pieces. An update that is refused or
    interrupted changes nothing. It can be saved, copied and pickled, and threads may share one.

    Parameters
    ----------
    settle
        Rounds this recent, such as ``"14d"``, may still arrive, be added to or be revised. A
        table's rows for such a round replace the earlier ones; docs/daily.md has the whole rule.

    Examples
    --------
    >>> tracker = KeyedTracker(signal="correct", by="student")
    >>> tracker.update(pl.DataFrame({"student": ["a", "b", "a"], "correct": [1, 0, 1]}))
    >>> tracker.observe("b", "yes")
    >>> tracker.latest()["visits"].to_list()
    [2, 2]
    """

    _run: Run
    _lock: RLock
    _stepper: Stepper | None
    _unlabelled: Run | None = None  # as it was before any event settled a judge's labels
    _truths: SignalCodes | None = None

    def __init__(
        self,
        *,
        signal: Hashable | None = None,
        positives: Hashable | None = None,
        by: Names | None = None,
        time: Hashable | None = None,
        count: Hashable | None = None,
        out_of: float | str | None = None,
        rate_of: Any = None,
        cumulative: bool | None = None,
        repeats: str | None = None,
        blank_counts: str | int | None = None,
        truth: Hashable | None = None,
        audit_rate: float | str | None = None,
        channel: Any = None,
        channel_by: Names | None = None,
        guess: Rate | str | None = None,
        slip: Rate | str | None = None,
        actions: Iterable[Any] | None = None,
        sums: Sums | None = None,
        drift: Drift | None = None,
        confidence: float = 0.95,
        cycle: Span | str | None = None,
        above: float | str | None = None,
        below: float | str | None = None,
        settle: Span | str | None = None,
        date_order: str | None = None,
        time_format: str | None = None,
        time_unit: str | None = None,
    ) -> None:
        self.__setstate__((Run(settings_from(locals())), pl.DataFrame()))

    def __len__(self) -> int:
        return len(self._run.streams)

    @property
    def skipped(self) -> Counter[str]:
        """The number of rows left out so far, for each reason."""
        return self._run.skipped

    def update(self, table: Any, *, history: bool = False) -> Any:
        """Take a table's rows, in any order. With `history`, return a row per round and action.

        Without `settle`, no row may be earlier than what its stream has already had. A round
        that goes on in the next table is reported again there, whole.
        """
        with self._lock:
            trial = self._run.fork()
            rows = trial.read(table)
            result, kind = trial.feed(rows, history=history), like(pl.DataFrame(), table)
            trial.check_audits(rows.ids, is_open=True)
            returned = result and result.like(table)
            warn_skipped(trial.skipped - self._run.skipped)
            if trial.ledger and trial.ledger.restarts:
                warnings.warn(trial.ledger.notices[0], stacklevel=2)
            self._run, self._stepper, self._kind = trial, None, kind
        return returned

    def latest(self, time: Time | str | None = None) -> Any:
        """A row per stream and action, in the kind of table last fed.

        Each stream is read at its own latest time, or at a later `time` by which bands have
        widened.
        """
        with self._lock:
            return self._run.latest(time).like(self._kind)

    def observe(
        self,
        key: Any,
        signal: Any,
        time: Time | None = None,
        *,
        count: int = 1,
        guess: Any = None,
        slip: Any = None,
        above: float | None = None,
        below: float | None = None,
        truth: Any = None,
        audit_rate: float | None = None,
    ) -> None:
        """Take one event, as `Tracker.update` does. With several `by` columns, `key` is a tuple.

        Give it whichever of `guess`, `slip`, `above`, `below` and `audit_rate` the tracker has as
        columns, and the `truth` if it was audited. With `positives` or `out_of`, the signal is
        the share, from 0 to 1, of its `count`.
        """
        with self._lock:
            is_usual = count == 1 and guess is slip is above is below is truth is audit_rate is None
            stepper = self._stepper if is_usual and self._is_plain else None
            if stepper is None or not stepper.takes(key, signal, time):
                rates = {"guess": guess, "slip": slip, "above": above, "below": below}
                self._take(key, Events(signal, time, count), rates, truth, audit_rate)

    def _take(
        self, key: Any, event: Events, rates: dict[str, Any], truth: Any, audit_rate: float | None
    ) -> None:
        columns = self._columns
        if (event.time is None) != (columns.time is None):
            raise DriftbandError("Give events a time exactly when the tracker has a time column.")
        if columns.truth and self._run.streams.clock is None:
            self._meet_judge(event.signal, truth)
        stepper = self._stepper or self._open_stepper()
        event = Events(*event[:3], **columns.rates_among(rates))
        if columns.truth or not truth is audit_rate is None:
            event = audits.event_of(event, self._truths, truth, audit_rate, columns.audit_rate)
        stepper.take(event, key)

    def read(self, key: Any = (), time: Time | None = None) -> Reading:
        """One stream's reading, now or at a later `time`. Nothing is changed."""
        with self._lock:
            keys = self._run.reader.keys
            if (number := keys.find(keys.as_tuple(key))) is None:
                raise DriftbandError(f"No event has had the key {key!r}.")
            chosen = np.array([number])
            if self._run.ledger is not None:
                return Stepper(self._run.replayed(chosen)).reading_of(0, time)
            self._run.check_audits(chosen)
            return (self._stepper or self._open_stepper()).reading_of(number, time)

    def _meet_judge(self, signal: Any, truth: Any) -> None:
        """Settle the labels by a first event, afresh each time, as any before it was refused."""
        self._unlabelled = self._unlabelled or self._run
        trial, columns = self._unlabelled.fork(), self._columns
        pair = pl.Series(columns.outcome, [signal]), pl.Series(columns.truth, [truth])
        trial.use(with_judge(trial.settings, *pair))
        self._run, self._stepper = trial, None

    def _open_stepper(self) -> Stepper:
        run, rates = self._run, self._columns.rates
        usual = Events(None, **rates) if self._is_plain else Events(None)
        if self._columns.truth:
            self._truths = SignalCodes(run.streams.model.channels[0], run.reader.one)
            usual = usual._replace(audit_rate=self._columns.audit_rate) if self._is_plain else usual
        given = run.streams, run.admit, usual, run.reader.one
        self._stepper = (
            Stepper(*given) if run.ledger is None else _Holder(run, self._settle, *given)
        )
        return self._stepper

    def _settle(self) -> None:
        trial = self._run.fork()
        assert trial.ledger is not None
        trial.ledger.settle(trial.streams)
        self._run, self._stepper = trial, None

    def save(self, path: FilePath) -> None:
        """Write the whole state to a file, atomically. See docs/state.md for the format."""
        with self._lock:
            saving.save(self._run, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """The tracker that `save` wrote."""
        tracker = cls.__new__(cls)
        run = saving.load(path)
        if run.ledger is not None and run.settings.settle is None:
            run.ledger.release(run.streams)
            run.ledger = run.reader.counts.reach = None
        tracker.__setstate__((run, pl.DataFrame()))
        return tracker

    def __getstate__(self) -> tuple[Run, Any]:
        with self._lock:
            return deepcopy(self._run), self._kind

    def __setstate__(self, state: tuple[Run, Any]) -> None:
        self._run, self._kind = state
        self._columns, self._lock = self._run.settings.columns, RLock()
        rates = *self._columns.rates.values(), self._columns.audit_rate
        self._is_plain = not any(isinstance(rate, str) for rate in rates)
        self._stepper = None


class _Holder(Stepper):
    """Puts single events into a run's ledger, and calls `settle` when many are pending."""

    def __init__(self, run: Run, settle: Callable[[], None], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._run, self._settle = run, settle

    def _put(self, key: Any, event: Events, clock: Clock) -> None:
        run, ledger, columns = self._run, self._run.ledger, self._run.settings.columns
        assert ledger is not None
        clock.admit(settle=run.settings.settle)
        used = {"signal", "time", "count", *columns.rates}
        used |= {role for role in ("truth", "audit_rate") if getattr(columns, role) is not None}
        event = Events(**{name: v for name, v in event._asdict().items() if name in used})

        def take(number: int) -> None:
            if event.time <= (settled := run.streams.times(np.array([number]))[0]):
                raise DriftbandError(
                    f"Late event: its stream has settled up to {clock.show(settled)}, and its time "
                    f"is {clock.show(event.time)}. Leave it out, or use a longer settle."
                )
            run.streams.clock = clock
            ledger.pending.append((number, event))

        run.admit(key, event, take)
        if len(ledger.pending) > max(_MOST_PENDING, ledger.held.height):
            self._settle()

"""The model and the state that an audited stream has in place of the forecast's."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.audit import cells, regimes
from driftband.kernels.layout import Sizes, cell_type, offsets, record, slots, sums_type
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail

#: A signal's audits against their stated chances. The last five follow two CUSUMs: of twice the
#: stated chance, and of half, with the audits expected and found since that was last 0.
TALLY = record(
    **dict.fromkeys(("rows", "expected", "found", "excess", "most_excess"), ()),
    **dict.fromkeys(("shortfall", "most_shortfall", "short_expected", "short_found"), ()),
)
_SCALARS = (
    "audits",  # those that the band has weighed
    "weighed_rows",
    "blind_rows",  # those among them that no audit spoke for
    "quiet_rows",  # in the open block: since the last round with an audit, and the most of these
    "most_quiet_rows",
    "above",  # the greatest limit among the held rows, and 1 − the least
    "below",
    "pending_rows",  # what the estimate has yet to take
    "pending_audits",
    "taken_rows",
    "taken_audits",
    "steps",  # the estimate's clock
)
(
    AUDITS, WEIGHED_ROWS, BLIND_ROWS, QUIET_ROWS, MOST_QUIET_ROWS, ABOVE, BELOW,
    PENDING_ROWS, PENDING_AUDITS, TAKEN_ROWS, TAKEN_AUDITS, STEPS,
) = range(len(_SCALARS))  # fmt: skip
(
    ROWS, EXPECTED, FOUND, EXCESS, MOST_EXCESS,
    SHORTFALL, MOST_SHORTFALL, SHORT_EXPECTED, SHORT_FOUND,
) = offsets(TALLY)  # fmt: skip
TALLY_SIZE = slots(TALLY)
#: What the estimate keeps ready for a reading, by column.
READY = ("estimate", "estimate_low", "estimate_high", "sensitivity", "specificity")


def model_type(sizes: Sizes) -> np.dtype:
    """By column: its actions, the signals that name it, and each signal's guess at its chance."""
    by_signal = (sizes.columns, sizes.signals)
    return record(
        is_stated=(),
        dynamics=regimes.DYNAMICS,
        members=(sizes.columns, sizes.actions),
        names=by_signal,
        leanings=by_signal,
    )


def state_type(sizes: Sizes) -> np.dtype:
    """What the band needs to weigh audits, and then what the estimate needs."""
    by_signal = np.dtype((cell_type(sizes.actions), sizes.signals))
    return record(
        **dict.fromkeys(_SCALARS, ()),
        block=by_signal,  # the rows that are not weighed yet
        bets=by_signal,  # earlier ones, fading
        held=sums_type(sizes),  # over the rows that the band has yet to take
        tallies=np.dtype((TALLY, sizes.signals)),
        pending=by_signal,
        recent=by_signal,  # fading
        audited=sizes.signals,  # all audits, by signal
        volumes=sizes.signals,  # the latest rows, by signal
        ready=(len(READY), sizes.columns),
        flagging=(sizes.targets, sizes.signals),  # 1 for a signal that counts as a flag
        banks=np.dtype((regimes.BANK, sizes.targets)),
    )


IS_STATED, DYNAMICS = 0, 1
_MEMBERS, _BLOCK = DYNAMICS + slots(regimes.DYNAMICS), len(_SCALARS)


class Audited(NamedTuple):
    """One stream's model and state, and the arrays in them."""

    sizes: Sizes
    model: np.ndarray
    members: np.ndarray
    names: np.ndarray
    leanings: np.ndarray
    state: np.ndarray
    block: np.ndarray
    bets: np.ndarray
    held: np.ndarray
    tallies: np.ndarray
    pending: np.ndarray
    recent: np.ndarray
    audited: np.ndarray
    volumes: np.ndarray
    ready: np.ndarray
    flagging: np.ndarray
    banks: np.ndarray


@inlined
def parts_of(sizes: Sizes, model: np.ndarray, state: np.ndarray) -> Audited:
    """Name the parts of a model and a state."""
    signals, members = sizes.signals, tail(model, _MEMBERS)
    names = tail(members, sizes.columns * sizes.actions)
    leanings, size = tail(names, sizes.columns * signals), signals * cells.size_of(sizes)
    block = tail(state, _BLOCK)
    bets, held = tail(block, size), tail(block, 2 * size)
    tallies = tail(held, sizes.sums_size)
    pending = tail(tallies, signals * TALLY_SIZE)
    recent, audited = tail(pending, size), tail(pending, 2 * size)
    volumes, ready = tail(audited, signals), tail(audited, 2 * signals)
    flagging = tail(ready, len(READY) * sizes.columns)
    known, weighed = (model, members, names, leanings), (block, bets, held, tallies)
    banks = tail(flagging, sizes.targets * signals)
    followed = pending, recent, audited, volumes, ready, flagging, banks
    return Audited(sizes, *known, state, *weighed, *followed)

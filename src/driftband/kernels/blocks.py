"""A stream's blocks side by side: where each one's model and state lie."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from driftband.kernels import alerts, rounds
from driftband.kernels.audit import layout as audit_layout
from driftband.kernels.band import layout as band_layout
from driftband.kernels.forecast import layout as forecast_layout
from driftband.kernels.layout import PLAIN, Sizes, offsets, record, slots


def _estimate_of(sizes: Sizes) -> tuple[str, ModuleType]:
    """Audits take the place of the forecast."""
    return ("audits", audit_layout) if sizes.is_audited else ("forecast", forecast_layout)


def model_type(sizes: Sizes) -> np.dtype:
    """What a channel, a drift and a confidence fix."""
    name, block = _estimate_of(sizes)
    return record(
        is_flipped=(),
        band=band_layout.model_type(sizes),
        **{name: block.model_type(sizes)},
        **({"alerts": alerts.model_type(sizes)} if sizes.has_limits else {}),
    )


def state_type(sizes: Sizes) -> np.dtype:
    """The head of a stream's state. The band's segments follow it."""
    name, block = _estimate_of(sizes)
    return record(
        **{name: block.state_type(sizes)},
        rounds=rounds.state_type(sizes),
        band=band_layout.state_type(sizes),
        **({"alerts": alerts.STATE} if sizes.has_limits else {}),
    )


IS_FLIPPED, BAND_MODEL, _ = offsets(model_type(PLAIN))


class _Layout(NamedTuple):
    sizes: Sizes
    motion: band_layout.Motion
    is_plain: bool  # binary, with one channel for all rows, no cycle and no limits
    is_batched: bool  # events come in runs, for which it pays to copy a state into registers
    forecast_model: int
    alerts_model: int
    rounds_state: int
    band_state: int
    alerts_state: int
    segments: int
    segment_size: int
    work_size: int  # a reading, a round, a window and a plan


class Layout(_Layout):
    """The slots at which the blocks' models and states begin, and some sizes."""

    is_constant = False  # unless it is compiled in; see `as_constants`


def layout_of(sizes: Sizes, motion: band_layout.Motion) -> Layout:
    """The layout for these sizes."""
    model, state = model_type(sizes), state_type(sizes)
    _, _, forecast_model, alerts_model, *_ = *offsets(model), slots(model)
    _, rounds_state, band_state, alerts_state, *_ = *offsets(state), slots(state)
    return Layout(
        sizes,
        motion,
        is_plain=sizes.binary and not (sizes.per_row or sizes.has_cycle or sizes.has_limits),
        is_batched=True,
        forecast_model=forecast_model,
        alerts_model=alerts_model,
        rounds_state=rounds_state,
        band_state=band_state,
        alerts_state=alerts_state,
        segments=slots(state),
        segment_size=slots(band_layout.segment_type(sizes)),
        work_size=sizes.reading_size
        + sizes.round_size
        + sizes.sums_size
        + slots(band_layout.plan_type(sizes)),
    )

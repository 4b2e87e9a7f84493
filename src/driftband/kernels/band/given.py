"""Bounds on windows that the user chose. See step 7 of docs/proofs.md."""

import numpy as np

from driftband.kernels.band.block import band_of
from driftband.kernels.band.bounds import bound_sums, cost_of, score_ceiling
from driftband.kernels.band.layout import COUNT
from driftband.kernels.blocks import BAND_MODEL, Layout
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.memory import tail


@kernel(_nrt=False)
def bound_windows(
    layout: Layout, model: np.ndarray, sums: np.ndarray, shares: np.ndarray, bounds: np.ndarray
) -> None:
    """Give each row of `sums`, on its share of the risk, a lower and an upper bound by target."""
    for row, share in enumerate(shares):
        window, lower, upper = tail(sums[row], 0), tail(bounds[row, 0], 0), tail(bounds[row, 1], 0)
        unused = tail(model, 0)  # such a window needs no state
        parts = tail(model, BAND_MODEL), unused, unused, window, unused
        if window[COUNT] > 0:
            band = band_of(layout.sizes, layout.motion, *parts, False)
            bound_sums(band, score_ceiling, (cost_of(band, share), 0), True, lower, upper)

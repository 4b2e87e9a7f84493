"""The ways in which the estimate with audits expects a judge and a rate to move."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from driftband.kernels.audit.regimes import DYNAMICS, PRIOR, SHARED

#: docs/audits-proof.md says how these were chosen. Motion is in log odds a step.
CONSTANTS = {
    "still_prior": 2.7, "walk_prior": 0.89, "slow_walk": 0.012, "fast_walk": 0.067,
    "slow_trend": 0.00068, "trend": 0.0051, "fast_trend": 0.011, "slow_damping": 0.0049,
    "damping": 0.06, "channel_prior": 5.3, "judge_prior": 1.8, "mix_prior": 1.6,
    "wander_prior": 0.77, "creep_prior": 0.26, "loose_prior": 0.057, "partly": 0.5,
    "small_slip": 0.0089, "slip": 0.36, "small_jump_slip": 0.0064, "jump_slip": 0.36,
    "wander": 0.031, "creep": 0.00049, "loose": 0.13, "switch": 0.004, "jump": 0.0017,
    "jump_size": 0.28, "first_slope": 22.0, "step_audits": 29.0, "memory": 1500.0,
    "forgotten": 0.27, "widening": 1.15,
}  # fmt: skip


def dynamics(c: Mapping[str, float] = CONSTANTS) -> np.ndarray:
    """The record of `DYNAMICS` for these constants."""
    motions = (
        (c["still_prior"], 0, 0, np.inf),
        (c["walk_prior"], c["slow_walk"] ** 2, 0, np.inf),
        (c["walk_prior"], c["fast_walk"] ** 2, 0, np.inf),
        (1, 0, c["slow_trend"] ** 2, c["slow_damping"]),
        (1, 0, c["trend"] ** 2, c["damping"]),
        (0.5, 0, c["fast_trend"] ** 2, c["damping"]),
    )
    tight, free = (c["small_slip"], c["small_jump_slip"]), (c["slip"], c["jump_slip"])
    links = (
        (c["channel_prior"], 0, 1, 0, 0, *tight),  # the rate moved
        (c["judge_prior"], 0, 0, 0, 0, 0, 0),  # the judge did
        (c["mix_prior"], 1, 0, 0, 0, *tight),  # the mix of signals did
        (1, 0, c["partly"], 0, 0, *free),  # some of each
        # In the rest, the rate also moves in ways that the judge does not see.
        (c["wander_prior"], 0, 1, c["wander"] ** 2, 0, c["small_slip"], c["jump_slip"]),
        (c["creep_prior"], 0, c["partly"], c["wander"] ** 2, c["creep"] ** 2, *free),
        (c["loose_prior"], 0, c["partly"], c["loose"] ** 2, 0, *free),
    )
    table = np.array([(a[0] * b[0], *a[1:], *b[1:]) for a, b in product(motions, links)])
    table[:, PRIOR] /= table[:, PRIOR].sum()
    return np.r_[[c[name] for name in SHARED], table.ravel()].view(DYNAMICS)[0]

"""The ways in which the estimate with audits expects a judge and a rate to move."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from driftband.kernels.audit.regimes import DYNAMICS, PRIOR, SHARED

#: From benchmarks/audits_fit.py. Motion is in log odds a step. They affect no bound.
CONSTANTS = {
    "still_prior": 2.4, "walk_prior": 0.79, "slow_walk": 0.013, "fast_walk": 0.074,
    "slow_trend": 0.00077, "trend": 0.0064, "fast_trend": 0.0078, "slow_damping": 0.0048,
    "damping": 0.12, "channel_prior": 9.2, "judge_prior": 2.2, "mix_prior": 2.7,
    "wander_prior": 0.59, "creep_prior": 0.22, "loose_prior": 0.022, "partly": 0.42,
    "small_slip": 0.008, "slip": 0.64, "small_jump_slip": 0.0041, "jump_slip": 0.33,
    "wander": 0.048, "creep": 0.00048, "loose": 0.17, "switch": 0.0032, "jump": 0.0006,
    "jump_size": 0.19, "first_slope": 16.0, "step_audits": 42.0, "memory": 1500.0,
    "forgotten": 0.15, "widening": 1.0,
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

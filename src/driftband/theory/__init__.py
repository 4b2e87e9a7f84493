"""The paper's results as functions.

The paper is Michael Mannen's "Minimax Tracking of Drifting Behavioural Strategies under
Identifiable Partial Observation". ``docs/paper.md`` maps each of its sections to a name here.
"""

from driftband.theory.assumptions import Assumptions
from driftband.theory.conditioning import (
    condition_number,
    left_inverse,
    noise_bound,
    statistical_radius,
    tangent_condition_number,
)
from driftband.theory.extensions import (
    Epoch,
    all_windows_radius,
    anytime_epoch,
    markov_radius,
    mixture_radius,
    visit_rate_bound,
)
from driftband.theory.lepski import LepskiChoice, lepski_window
from driftband.theory.lower_bounds import (
    RiskFloor,
    TwoPoint,
    asymptotic_risk_floor,
    least_informative_direction,
    risk_floor,
    two_point,
    width_floor,
)
from driftband.theory.reproduction import Sweep, WorkedExample, fit_exponents, worked_examples
from driftband.theory.upper_bounds import (
    Radius,
    WindowChoice,
    choose_window,
    formula_window,
    min_window,
    radius_curve,
    rate,
    scalar_benchmark,
    window_radius,
)
from driftband.theory.window import WindowTracker

__all__ = [
    "Assumptions",
    "Epoch",
    "LepskiChoice",
    "Radius",
    "RiskFloor",
    "Sweep",
    "TwoPoint",
    "WindowChoice",
    "WindowTracker",
    "WorkedExample",
    "all_windows_radius",
    "anytime_epoch",
    "asymptotic_risk_floor",
    "choose_window",
    "condition_number",
    "fit_exponents",
    "formula_window",
    "least_informative_direction",
    "left_inverse",
    "lepski_window",
    "markov_radius",
    "min_window",
    "mixture_radius",
    "noise_bound",
    "radius_curve",
    "rate",
    "risk_floor",
    "scalar_benchmark",
    "statistical_radius",
    "tangent_condition_number",
    "two_point",
    "visit_rate_bound",
    "width_floor",
    "window_radius",
    "worked_examples",
]

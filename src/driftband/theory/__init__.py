"""The paper's results as functions.

The paper is Michael Mannen's "Minimax Tracking of Drifting Behavioural Strategies under
Identifiable Partial Observation". ``docs/paper.md`` maps each of its sections to a name here.
"""

from driftband.theory.assumptions import Assumptions as Assumptions
from driftband.theory.conditioning import condition_number as condition_number
from driftband.theory.conditioning import left_inverse as left_inverse
from driftband.theory.conditioning import noise_bound as noise_bound
from driftband.theory.conditioning import statistical_radius as statistical_radius
from driftband.theory.conditioning import tangent_condition_number as tangent_condition_number
from driftband.theory.extensions import Epoch as Epoch
from driftband.theory.extensions import all_windows_radius as all_windows_radius
from driftband.theory.extensions import anytime_epoch as anytime_epoch
from driftband.theory.extensions import markov_radius as markov_radius
from driftband.theory.extensions import mixture_radius as mixture_radius
from driftband.theory.extensions import visit_rate_bound as visit_rate_bound
from driftband.theory.lepski import LepskiChoice as LepskiChoice
from driftband.theory.lepski import lepski_window as lepski_window
from driftband.theory.lower_bounds import RiskFloor as RiskFloor
from driftband.theory.lower_bounds import TwoPoint as TwoPoint
from driftband.theory.lower_bounds import asymptotic_risk_floor as asymptotic_risk_floor
from driftband.theory.lower_bounds import least_informative_direction as least_informative_direction
from driftband.theory.lower_bounds import risk_floor as risk_floor
from driftband.theory.lower_bounds import two_point as two_point
from driftband.theory.lower_bounds import width_floor as width_floor
from driftband.theory.reproduction import Sweep as Sweep
from driftband.theory.reproduction import WorkedExample as WorkedExample
from driftband.theory.reproduction import fit_exponents as fit_exponents
from driftband.theory.reproduction import worked_examples as worked_examples
from driftband.theory.upper_bounds import Radius as Radius
from driftband.theory.upper_bounds import WindowChoice as WindowChoice
from driftband.theory.upper_bounds import choose_window as choose_window
from driftband.theory.upper_bounds import formula_window as formula_window
from driftband.theory.upper_bounds import min_window as min_window
from driftband.theory.upper_bounds import radius_curve as radius_curve
from driftband.theory.upper_bounds import rate as rate
from driftband.theory.upper_bounds import scalar_benchmark as scalar_benchmark
from driftband.theory.upper_bounds import window_radius as window_radius
from driftband.theory.window import WindowTracker as WindowTracker

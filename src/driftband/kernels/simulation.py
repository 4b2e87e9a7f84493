"""Draw visits, actions and signals, each of which may react to the signals before it."""

import numpy as np

from driftband.kernels.runtime.jit import kernel


@kernel(_nrt=False)
def play(
    starts: np.ndarray,
    moves: np.ndarray,
    shares: np.ndarray,
    emissions: np.ndarray,
    chances: np.ndarray,
    eagerness: float,
    speeds: np.ndarray,
    draws: np.ndarray,
    hidden: np.ndarray,
    signals: np.ndarray,
) -> None:
    """Fill in `hidden` and `signals`, with −1 for no visit.

    The law in a round is ``starts[round] + shares[stream, round] * moves``. If `speeds` (onward,
    back) are not zero, the shares are written here instead. `emissions` holds cumulative chances.
    """
    for stream in range(shares.shape[0]):
        surprise, boost = 0.0, 0.0
        for time in range(shares.shape[1]):
            if time > 0 and speeds[0] + speeds[1] > 0:
                step = speeds[0] if surprise <= 0 else -speeds[1]
                shares[stream, time] = min(max(shares[stream, time - 1] + step, 0.0), 1.0)
            hidden[stream, time] = -1
            if draws[stream, time, 0] >= chances[stream, time] + boost:
                continue
            action, passed, first_rate = 0, 0.0, 0.0
            for candidate in range(len(moves)):
                chance = starts[time, candidate] + shares[stream, time] * moves[candidate]
                action = candidate if passed <= draws[stream, time, 1] else action
                passed += chance
                first_rate += chance * emissions[candidate, 0]
            signal = 0
            while (
                signal < emissions.shape[1] - 1
                and emissions[action, signal] <= draws[stream, time, 2]
            ):
                signal += 1
            hidden[stream, time], signals[stream, time] = action, signal
            # Positive when the latest signals make the path look further along than it is.
            surprise = 0.98 * surprise + first_rate - (signal == 0)
            boost = eagerness if signal == 0 else -eagerness

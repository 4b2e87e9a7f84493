"""How far a bot may stray from its safest policy, which in a zero-sum game is the equilibrium."""

# In stakes. A bankroll of `_STEPS` or more pays for the whole of the response.
_START, _STEPS, _ALLOWANCE, _MOST = 5.0, 4, 0.3, 50.0


class Bankroll:
    """What the response has won above the game's value, plus an allowance that grows as √hands.

    It never goes below 0, so that is all that the response can lose. The cap keeps a bot that has
    won much from giving it all back. docs/games-reference.md has the proof.

    Parameters
    ----------
    value
        What the safest policy secures in a hand.
    least, most
        Our extreme payoffs. The *stake* is the greater of their distances from the value.

    Attributes
    ----------
    share
        The chance with which to play the response in the next hand, rather than the equilibrium.
    """

    def __init__(self, value: float, least: float, most: float) -> None:
        self.share = 1.0
        self._value, self._stake = value, max(most - value, value - least) or 1.0
        self._balance, self._hands = _START, 0

    def settle(self, payoff: float, responsibility: float) -> None:
        """Book a hand's payoff, by the chance that it was the response that played it."""
        self._hands += 1
        won = responsibility * (payoff - self._value) / self._stake
        balance = self._balance + won + _ALLOWANCE / 2 / self._hands**0.5
        self._balance = min(max(balance, 0.0), _MOST)
        self.share = min(int(self._balance) / _STEPS, 1.0)

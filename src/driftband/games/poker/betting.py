"""The course of one PHH hand, with PokerKit as the judge of what is legal."""

import warnings
from decimal import Decimal
from typing import Any

from driftband.errors import DriftbandError
from driftband.games.poker.plain import plain_play
from driftband.games.poker.play import MOVES, Decision, Play

MOST_ACTIONS = 2_000
MOST_SEATS = 40


def play_of(hand: dict[str, Any]) -> Play:
    """The course of a hand, from its PHH fields. Raises `DriftbandError` if it is malformed."""
    for name, kind in (("variant", str), ("actions", list), ("starting_stacks", list)):
        if not isinstance(hand.get(name), kind):
            raise DriftbandError(
                f"it needs the field {name}, as {'text' if kind is str else 'a list'}"
            )
    if not {*map(type, hand["actions"])} <= {str}:
        raise DriftbandError("its actions must all be text")
    if len(hand["actions"]) > MOST_ACTIONS or len(hand["starting_stacks"]) > MOST_SEATS:
        raise DriftbandError(f"it has over {MOST_ACTIONS:,} actions or {MOST_SEATS} seats")
    return plain_play(hand) or replayed_play(hand)


class IllegalActionError(DriftbandError):
    """PokerKit cannot play the action at `index`."""

    def __init__(self, index: int, action: str) -> None:
        super().__init__(f"action {index + 1}, {action!r:.60}, is not legal")
        self.index = index


def replayed_play(hand: dict[str, Any]) -> Play:
    """The course of any hand, by PokerKit's replay.

    PokerKit supplies checks and folds that a log leaves out, as in a bomb pot or after an all-in
    with unknown stacks. The player may have had no choice, so they are not decisions.
    """
    import pokerkit

    actions, history = hand["actions"], _history(hand)
    decisions: list[Decision] = []
    folded: dict[int, int] = {}
    state: Any = None
    offer: Any = None
    done, seen, finished = 0, 0, False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            for state, action in history.state_actions:
                if any(isinstance(step, pokerkit.Folding) for step in state.operations[seen:]):
                    folded[offer[0]] = offer[1]
                if action is not None:
                    done, finished = done + 1, _is_finished(state)
                    if (move := MOVES.get(_verb(action))) is not None:
                        decisions.append(Decision._make((*offer, move)))
                if done == len(actions):
                    break
                seen = len(state.operations)
                if state.actor_index is not None:
                    owing = bool(state.checking_or_calling_amount)
                    can_raise = state.can_complete_bet_or_raise_to()
                    offer = state.actor_index, state.street_index, owing, can_raise
        except Exception as error:  # A field of the wrong type surfaces as almost any error.
            if state is None:
                raise DriftbandError(f"its stakes or stacks are not valid ({error})") from None
            # A showdown can fail for want of cards that the log does not have.
            if not finished or any(_verb(action) != "sm" for action in actions[done:]):
                raise IllegalActionError(done, actions[done]) from None
        payoffs = _payoffs(state) if finished and done == len(actions) else None
    blinds = state.blinds_or_straddles[:: -1 if state.player_count == 2 else 1]
    return Play(decisions, folded, finished, _floats(blinds), *_stakes_paid(state), payoffs)


def _history(hand: dict[str, Any]) -> Any:
    import pokerkit

    history = pokerkit.HandHistory
    required = history.required_field_names.get(hand["variant"])
    if required is None:
        raise DriftbandError(f"the variant {hand['variant']!r:.60} is unknown")
    if missing := [name for name in required if name not in hand]:
        raise DriftbandError(f"it needs the field {missing[0]}")
    fields = {name: hand[name] for name in (*required, "ante_trimming_status") if name in hand}
    # An automatic burn would start a street without showing us whose turn it is.
    burning = pokerkit.Automation.CARD_BURNING
    return history(**fields, automations=tuple(a for a in history.automations if a != burning))


def _verb(action: str) -> str:
    return "".join(action.partition("#")[0].split()[1:2])


def _is_finished(state: Any) -> bool:
    return not state.status or state.all_in_status or bool(state.showdown_indices)


def _payoffs(state: Any) -> list[float] | None:
    """Turn over the cards that the log knows, and see whether that settles the pot."""
    try:
        while state.status:
            state.show_or_muck_hole_cards(True)
    except (ValueError, ArithmeticError, AssertionError):
        return None
    holes = [cards for cards in state.hole_cards if cards]
    # PokerKit would split a pot between hands that it cannot see.
    is_settled = state.folded_status or (holes and all(map(all, [*holes, *state.board_cards])))
    return _floats(state.payoffs) if is_settled else None


def _stakes_paid(state: Any) -> tuple[list[float], list[float]]:
    """Each seat's antes and wagers."""
    import pokerkit

    antes, wagers, earlier = ([0] * state.player_count for _ in range(3))
    for step in state.operations:
        match step:
            case pokerkit.AntePosting():
                antes[step.player_index] = step.amount
            case pokerkit.BetCollection():
                earlier = wagers.copy()
            case pokerkit.CompletionBettingOrRaisingTo():
                wagers[step.player_index] = earlier[step.player_index] + step.amount
            case (
                pokerkit.BlindOrStraddlePosting()
                | pokerkit.BringInPosting()
                | pokerkit.CheckingOrCalling()
            ):
                wagers[step.player_index] += step.amount
    if state.ante_trimming_status:
        antes = [min(ante, sorted(antes)[-2]) for ante in antes]
    return _floats(antes), _floats(wagers)


def _floats(amounts: Any) -> list[float]:
    return [float(Decimal(amount)) for amount in amounts]  # a huge int alone would overflow

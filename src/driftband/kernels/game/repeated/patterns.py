"""Counts of what each side played after the same recent moves."""

import numpy as np

from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Patterns
from driftband.kernels.runtime.jit import inlined

_LONGEST_RUN, _REPEAT_COUNT = 30, 4
_NEGLIGIBLE = np.float32(1e-6)


@inlined
def key_of(log: np.ndarray, time: int, context: int, padding: int) -> tuple[int, int]:
    """A number for the context of round `time`, and the move that its moves are counted from."""
    key, base = 1, 0
    if index.CONTEXTS[context, 2]:
        latest = np.int64(log[THEIRS if index.CONTEXTS[context, THEIRS] else OURS, time - 1]).item()
        base = 0 if latest == padding else latest
    for side in range(2):
        for earlier in range(time - index.CONTEXTS[context, side], time):
            move = np.int64(log[side, earlier]).item()
            key = key * (padding + 1) + (move if move == padding else _less(move, base, padding))
    return key, base


@inlined
def _less(move: int, base: int, actions: int) -> int:
    return move - base + (actions if move < base else 0)


@inlined
def count(patterns: Patterns, log: np.ndarray, time: int) -> None:
    """Add round `time` to its contexts. A context takes over its slot from any other."""
    actions = patterns.now.shape[1]
    for context in range(len(index.CONTEXTS)):
        key, base = key_of(log, time, context, actions)
        slot = key % index.SLOTS
        counts, is_own = patterns.counts[context, slot], patterns.keys[context, slot] == key
        patterns.keys[context, slot] = key
        for side in range(2):
            played = _less(np.int64(log[side, time]).item(), base, actions)
            for a in range(actions):
                for fading in range(index.FADINGS):
                    left = counts[side, a, fading] * index.KEEPS[fading]
                    left = left if is_own and left > _NEGLIGIBLE else np.float32(0)
                    counts[side, a, fading] = left + np.float32(a == played)


@inlined
def look_up(patterns: Patterns, log: np.ndarray, time: int, contexts: int, now: np.ndarray) -> None:
    """Fill in `now` with the first few contexts' counts for round `time`."""
    actions = now.shape[1]
    for context in range(contexts):
        key, base = key_of(log, time, context, actions)
        slot = key % index.SLOTS
        counts = patterns.counts[context, slot]
        is_own = np.float32(patterns.keys[context, slot] == key)
        for a in range(actions):
            stored = _less(a, base, actions)
            for side in range(2):
                for fading in range(index.FADINGS):
                    column = context * index.FADINGS + fading
                    now[side, a, column] = is_own * counts[side, stored, fading]


@inlined
def follow_repeats(patterns: Patterns, log: np.ndarray, time: int) -> None:
    """Extend the runs by round `time`, and note what followed the latest of the longest."""
    theirs, ours = log[THEIRS, time - index.LAGS : time], log[OURS, time - index.LAGS : time]
    their_move, our_move = log[THEIRS, time], log[OURS, time]
    for repeat in range(index.REPEATS):
        runs, best = patterns.runs[repeat], np.int32(0)
        ignores_theirs, ignores_ours = repeat == OURS, repeat == THEIRS
        for i in range(index.LAGS):
            is_same = (ignores_theirs | (theirs[i] == their_move)) & (
                ignores_ours | (ours[i] == our_move)
            )
            longer = min(np.int32(runs[i] + 1), np.int32(_LONGEST_RUN))
            runs[i] = run = longer if is_same else np.int32(0)
            best = max(best, np.int32(run * index.LAGS + i))
        for side in range(2):
            followed = log[side, time - index.LAGS + best % index.LAGS + 1]
            for a in range(patterns.now.shape[1]):
                is_expected = best >= index.LAGS and a == followed
                patterns.now[side, a, index.FIRST_REPEAT + repeat] = _REPEAT_COUNT * is_expected

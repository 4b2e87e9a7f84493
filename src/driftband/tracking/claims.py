"""What a result claims and assumes, in sentences for the terminal and the page alike."""

from collections.abc import Callable

import polars as pl

from driftband.core.channel import Channel
from driftband.core.meaning import Meaning
from driftband.errors import listing, percent
from driftband.tables.values import is_text
from driftband.tracking.audits import unaudited

ALARM = (
    "data contradict the declared drift or channel. The band starts afresh at each alarm, and may "
    "be wrong just before it."
)
UNIDENTIFIED = "No estimate can be trusted there, and the band stays wide however much data comes."
RECENT = (
    "The band is on a recent average, and the rate now may lie outside it. For the rate now, read "
    "the likely range; for a certified band on it, declare a drift."
)
CONTRADICTED = (
    "data contradict the channel: no true rate gives the recent signals, so the estimate means "
    "little and the band is [0, 1]. Check the channel's error rates, and which label is 1."
)


def certified(meaning: Meaning) -> str:
    """What the band says, and how surely."""
    if meaning.band == "none" or meaning.confidence is None:
        return "Nothing here is certified."
    what = "the probability now"
    if meaning.band == "recent":
        what = "the average probability over the recent visits"
    return (
        f"Certified ({percent(meaning.confidence)} per stream, at all times at once): {what} "
        "is between the lower and the upper bound. The estimate is a best guess, with a likely "
        "range from estimate_low to estimate_high that is meant to hold it 90% of the time."
    )


def subject(meaning: Meaning) -> list[str]:
    """What the rate is of, if one alone is reported, and what was taken out of it."""
    is_direct = meaning.channels and all(channel.is_direct for channel in meaning.channels)
    undone = "" if is_direct or meaning.signal is None else ", corrected for the channel's errors"
    sentences = [f"The rate is of {meaning.subject}{undone}."] if meaning.subject else []
    if meaning.cycle is not None:
        length = str(meaning.cycle).removesuffix(", 0:00:00").removesuffix(".0")
        sentences.append(
            f"The estimate has the pattern that repeats every {length} taken out. The band is on "
            "the rate as it is."
        )
    return sentences


def limits(meaning: Meaning, spell: Callable[[float], str] = repr) -> str:
    """Where a rate is past its limits, if it has any. `spell` writes one that is a number."""
    return " or ".join(
        f"{side} {limit!r}" if isinstance(limit, str) else f"{side} {spell(limit)}"
        for side, limit in zip(("above", "below"), meaning.limits, strict=True)
        if limit is not None
    )


def no_alert(past: str) -> str:
    """What it means that no rate is in alert, for being `past` its `limits`."""
    return f"No alert: no rate is proved to be {past}. That does not prove that none is."


def alerts(latest: pl.DataFrame, meaning: Meaning) -> list[str]:
    """How many streams are in alert, and what that claims, if there is a limit."""
    if not (past := limits(meaning)) or meaning.confidence is None:
        return []
    raised = int(latest["alert"].sum())
    if not raised:
        return [no_alert(past)]
    where = f" in {raised:,} of {latest.height:,} streams" if latest.height > 1 else ""
    return [
        f"Alert{where}. Certified ({percent(meaning.confidence)} per stream, at all times at "
        f"once): the rate has been {past}. An alert clears when the rate is back."
    ]


def assumed(meaning: Meaning) -> list[str]:
    """The drift, the channel and the clock, as declared."""
    sentences = []
    if meaning.drift is not None:
        sentences.append(f"A probability {meaning.drift.describe(meaning.unit)}.")
    if meaning.truth is not None:
        sentences.append(_audited(meaning))
    elif meaning.signal is not None:
        sentences.append(f"The signals in {meaning.signal!r:.60} {_noise(meaning.channels)}.")
    if meaning.time is None:
        sentences.append("There is no time column, so the rows are taken to be in order.")
    return [*sentences, *meaning.notes]


def _audited(meaning: Meaning) -> str:
    rate, how = meaning.audit_rate, "within each round and signal they are a random sample"
    if rate is not None:
        chance = f"chances in {rate!r:.60}" if isinstance(rate, str) else f"chance {rate:g}"
        how = f"they were drawn with the {chance}"
    else:
        how += ", with small rounds taken together"
    return (
        f"The audits in {meaning.truth!r:.60} are right, and {how}. The errors of "
        f"{meaning.signal!r:.60} may change in any way."
    )


def on_audits(streams: pl.DataFrame, meaning: Meaning) -> list[str]:
    """Where audits are lacking, from a row for each stream."""
    found = [unaudited(streams["audits"].to_numpy())]
    if "blind_visits" in streams.columns:
        audited = streams.filter(pl.col("audits") > 0)
        blind, visits = (audited[name].to_numpy().sum() for name in ("blind_visits", "visits"))
        if (share := blind / max(visits, 1)) >= 0.02:
            why = "Their signal had no audit in their round. Stating audit_rate avoids that."
            if meaning.audit_rate is not None:
                why = "They had no chance of one, or their audits are not in yet."
            found.append(
                f"No audit speaks for {share:.0%} of the rows, which widens the band. {why}"
            )
    return [sentence for sentence in found if sentence]


def _noise(channels: tuple[Channel, ...]) -> str:
    if not channels:
        return "have the guess and slip that their own rows give"
    if len(channels) > 1:
        return f"pass through the {len(channels):,} channels that were given, by key"
    if (channel := channels[0]).is_direct:
        return "are free of noise"
    allowance = "" if channel.is_exact else ", whose own uncertainty the band allows for"
    if channel.signals == channel.actions == (0, 1):
        guess, slip = (f"{100 * channel.matrix[cell]:.3g}%" for cell in ((1, 0), (0, 1)))
        return f"have {guess} false positives and {slip} false negatives{allowance}"
    return f"pass through the given channel, which never changes{allowance}"


def cautions(latest: pl.DataFrame, meaning: Meaning) -> list[str]:
    """What a reader should know of a result that has a row per stream and action."""
    found = [RECENT] if meaning.band == "recent" and not meaning.is_windowed else []
    if "identified" in latest.columns:
        labels = latest.filter(~pl.col("identified"))["action"].unique(maintain_order=True)
        whose = "The channel" if len(meaning.channels) == 1 else "For some keys, the channel"
        if len(labels):
            found.append(f"{whose} does not identify {listing(labels)}. {UNIDENTIFIED}")
    streams = latest.gather_every(max(latest["action"].head(2000).n_unique(), 1))
    if "audits" in streams.columns and "audits" not in meaning.keys:
        found += on_audits(streams, meaning)
    for name, problem in (("drift_exceeded", ALARM), ("channel_contradicted", CONTRADICTED)):
        if name in latest.columns and (alarmed := streams[name].sum()):
            where = f"In {alarmed:,} of {streams.height:,} streams the"
            where = where if streams.height > 1 else "The"
            found.append(f"{where} {problem} See {name}, and run `driftband check`.")
    for column in (streams[name] for name in meaning.keys if is_text(streams[name])):
        names = column.cast(pl.String).unique(maintain_order=True)
        plain = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
        if len(alike := plain.filter(plain.is_duplicated())):
            found.append(
                f"In {column.name}, {listing(names.filter(plain == alike[0]), most=3)} look "
                "alike but are tracked apart. If they are one, spell them one way."
            )
    return found

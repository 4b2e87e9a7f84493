"""`driftband simulate`."""

from typing import Literal

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import ChannelOptions, DriftOptions, FileOptions


def simulate(
    *,
    rounds: int = 1000,
    streams: int = 1,
    path: Literal["walk", "constant", "ramp", "sine", "jump", "reactive"] = "walk",
    start: float | None = None,
    end: float | None = None,
    visit_rate: float = 1.0,
    visits: Literal["random", "bursts", "adaptive"] = "random",
    seed: int = 0,
    channel: ChannelOptions = ChannelOptions(),
    drift: DriftOptions = DriftOptions(),
    reading: FileOptions = FileOptions(),
    out: str | None = None,
) -> None:
    """Simulate a log, with the truth beside every signal.

    Parameters
    ----------
    rounds
        The length of the clock.
    streams
        How many independent streams.
    path
        How the distribution moves. All but jump obey the drift; ramp and reactive use all of it.
    start
        With two actions, the second one's probability at one end of the path. By default 0.25.
    end
        The same at the other end. By default 0.75.
    visit_rate
        The share of rounds with a visit.
    visits
        When visits come. Adaptive ones react to the latest signal.
    seed
        The same seed gives the same log.
    out
        Write the log to this file, in the format of its extension; - prints CSV.
    """
    from driftband.simulation.logs import simulate
    from driftband.tables.writing import write_table

    check_outputs([channel.channel], out)
    with console.compile_notice():
        log = simulate(
            rounds,
            streams=streams,
            path=path,
            drift=drift.build(),
            start=start,
            end=end,
            channel=channel.build(reading),
            visit_rate=visit_rate,
            visits=visits,
            seed=seed,
        )
    if out is None:
        console.print_table(log, most_rows=20)
    else:
        write_table(log, out)

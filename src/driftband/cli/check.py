"""`driftband check`."""

import sys

from driftband.cli import console
from driftband.cli.delivery import FLAGGED, check_outputs
from driftband.cli.options import ChannelOptions, ColumnOptions, DriftOptions, FileOptions, Files


def check(
    *files: Files,
    columns: ColumnOptions = ColumnOptions(),
    reading: FileOptions = FileOptions(),
    channel: ChannelOptions = ChannelOptions(),
    drift: DriftOptions = DriftOptions(),
    truth: str | None = None,
    false_alarm_rate: float = 0.05,
    out: str | None = None,
) -> None:
    """Test the assumptions on your own log, and look for a cycle. Exits with 3 if any is flagged.

    Parameters
    ----------
    truth
        A column with the true action, where it is known, to test the audits and the channel.
    false_alarm_rate
        The chance of any flag in a log that meets the assumptions.
    out
        Write each stream's certified least drift to this file.
    """
    from driftband.checking.check import check_run
    from driftband.tables.writing import write_table
    from driftband.tracking.run import Run
    from driftband.tracking.settings import settings_of

    check_outputs([*files, channel.channel], out)
    channels = channel.keywords(reading, columns.by)
    run = Run(settings_of(**columns.keywords(), **channels, drift=drift.build()))
    names = run.settings.columns.names
    source = reading.read(files, names if truth is None else [*names, truth])
    run.skipped.update(source.skipped)
    with source.locating(), console.compile_notice():
        result = check_run(run, source.frame, truth, false_alarm_rate)
    console.report_skipped(run.skipped)
    if out is not None:
        write_table(result.streams, out)
    (console.notice if out == "-" else console.say)(str(result))
    if not result.passed:
        sys.exit(FLAGGED)

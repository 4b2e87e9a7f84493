"""`driftband audit`."""

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import AuditOptions, ColumnOptions, FileOptions, Files
from driftband.errors import DriftbandError


def audit(
    *files: Files,
    budget: float,
    columns: ColumnOptions = ColumnOptions(),
    audits: AuditOptions = AuditOptions(),
    reading: FileOptions = FileOptions(),
    out: str | None = None,
) -> None:
    """Give the chance of an audit for each of a judge's signals that makes the most of a budget.

    Parameters
    ----------
    budget
        The share of each stream's rows to audit, such as 0.02.
    out
        Write the chances to this file, in the format of its extension.
    """
    from driftband.planning.audits import advice, checked_budget
    from driftband.tables.writing import write_table
    from driftband.tracking.run import Run
    from driftband.tracking.settings import settings_of

    if audits.truth is None:
        raise DriftbandError("Name the column of what the audits found, with --truth.")
    check_outputs(files, out)
    checked_budget(budget)
    run = Run(settings_of(**columns.keywords(), **audits.keywords()))
    source = reading.read(files, run.settings.columns.names)
    run.skipped.update(source.skipped)
    with source.locating(), console.compile_notice():
        run.feed(run.read(source.frame))
    console.report_skipped(run.skipped)
    if out is None:
        console.print_table(advice(run, budget))
    else:
        write_table(advice(run, budget), out)

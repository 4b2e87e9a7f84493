"""The command line. Each command's module imports Numba and Polars only when it runs."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App

from driftband.errors import DriftbandError

app = App(
    name="driftband",
    help="Track a hidden, drifting probability distribution through a noisy channel.",
    result_action="return_value",
)
app.command("driftband.cli.track:track")
app.command("driftband.cli.check:check")
app.command("driftband.cli.simulate:simulate")
app.command("driftband.cli.learners:app", name="learners")
app.command("driftband.cli.plan:plan")
app.command("driftband.cli.paper:paper")
app.command("driftband.cli.poker:poker")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn bad input into a message and exit status 1."""
    try:
        app(arguments)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (DriftbandError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def run() -> None:
    """`main` in a process of its own, which spends no time collecting the libraries' objects."""
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()

"""The command line. Each command's module imports Numba and Polars only when it runs."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import App

from driftband.cli import console
from driftband.errors import DriftbandError

app = App(
    name="driftband",
    help="Track a hidden, drifting probability distribution through a noisy channel.",
    result_action="return_value",
)
_COMMANDS = {
    "track:track": "Estimate each stream's hidden distribution, with a band that always holds.",
    "check:check": "Test the assumptions on your own log.",
    "plan:plan": "Say what precision is possible, before you collect data.",
    "audit:audit": "Say which of a judge's rows to audit next, within a budget.",
    "learners:app": "Find who has mastered what in a tutoring log.",
    "poker:poker": "Profile players from poker hand histories.",
    "simulate:simulate": "Simulate a log, with its truth.",
    "paper:paper": "Reproduce the paper's table and rates.",
}
for order, (target, summary) in enumerate(_COMMANDS.items()):
    app.command(f"driftband.cli.{target}", name=target.split(":")[0], help=summary, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn bad input into a message and exit status 1."""
    console.notice_once.cache_clear()
    console.accept_any_text(sys.stdout)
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

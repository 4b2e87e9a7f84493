"""Run the examples on a page of the manual, as its reader would in a clone.

A page's ``python`` blocks share their names, and the ``driftband`` commands in its ``sh`` blocks
are run between them. A ``text output`` block shows the output of the latest example that had any,
and ``text output 5`` shows its first five lines.
"""

import io
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from pathlib import Path

from driftband.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^```(?P<fence>python|sh|text output ?(?P<lines>\d+)?)\n(?P<body>.*?)^```",
    re.MULTILINE | re.DOTALL,
)


def commands(block):
    """The arguments of each `driftband` command, also at the end of a chain that installs it."""
    found = re.findall(
        r"(?:^|&& \.venv/bin/)driftband (.*)", block.replace("\\\n", " "), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in found]


def run_command(arguments):
    try:
        main(arguments)
    except SystemExit as ended:
        if ended.code != 3 or "--above" not in arguments:
            raise


def run_page(page, folder):
    """Run a page's examples in an empty folder, and give its text with the output of this run."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    namespace, printed = {"__name__": "example"}, []

    def run(block):
        if block["fence"].startswith("text"):
            shown = printed[: int(block["lines"] or len(printed))]
            return "\n".join([f"```{block['fence']}", *shown, "```"])
        with redirect_stdout(io.StringIO()) as output:
            if block["fence"] == "python":
                exec(compile(block["body"], page.name, "exec"), namespace)
            else:
                for arguments in commands(block["body"]):
                    run_command(arguments)
        printed[:] = output.getvalue().splitlines() or printed
        return block[0]

    with chdir(folder):
        return BLOCK.sub(run, page.read_text("utf-8"))

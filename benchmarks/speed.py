"""Every feature through every interface, in one table.

Run as ``python -m benchmarks.speed DATA_FOLDER PYBKT_PYTHON`` on a quiet machine.
"""

import sys
from itertools import chain
from pathlib import Path

from benchmarks import (
    files_speed,
    games_speed,
    learners_speed,
    paper_speed,
    report_speed,
    streams_speed,
)
from benchmarks.timing import print_rows

if __name__ == "__main__":
    data, interpreter = sys.argv[1:]
    print_rows(
        chain(
            streams_speed.rows(),
            files_speed.rows(),
            paper_speed.rows(),
            learners_speed.rows(Path(data), interpreter),
            games_speed.rows(),
            report_speed.rows(),
        )
    )

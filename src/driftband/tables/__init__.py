"""Tables and files: reading, cleaning, grouping, saved state and `track`."""

import os

FilePath = str | os.PathLike[str]

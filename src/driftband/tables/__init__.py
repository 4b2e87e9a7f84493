"""Files and columns: formats, values, clocks, keys, the archive and its lock."""

import os

FilePath = str | os.PathLike[str]

"""One self-contained HTML page: its findings, its packed data and its limit on size."""

import base64
import gzip
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Literal

import jinja2
import polars as pl
import vl_convert
from isal import igzip

from driftband.errors import DriftbandError, counted
from driftband.tables.atomic import atomic

#: What a page may spend on data. With the chart library, the whole stays under 15 MB.
DATA_BYTES = 13_000_000
#: The rows that a browser unpacks to show one history.
CHUNK_ROWS = 30_000

Kind = Literal["certified", "estimated", "alarm", "alert", ""]


@dataclass(frozen=True)
class Case:
    """A named series, what is told of it, and its position, by which a link opens its history."""

    name: str
    text: str
    position: int


@dataclass(frozen=True)
class Finding:
    """A sentence, what kind of claim it is, and some cases of it."""

    text: str
    kind: Kind = ""
    cases: Sequence[str | Case] = ()


@dataclass(frozen=True)
class Page:
    """A report: a template in `web`, the words that it opens with, and the data for its script."""

    template: str
    title: str
    summary: str
    findings: Mapping[str, Sequence[Finding]]
    data: Mapping[str, Any] = field(default_factory=dict)
    left_out: Sequence[str] = ()
    parts: Mapping[str, Any] = field(default_factory=dict)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, atomically."""
        html = render(**vars(self))
        with atomic(path) as temporary:
            temporary.write_text(html, encoding="utf-8", errors="replace")


def render(template: str, **values: Any) -> str:
    """Fill a template. All text is escaped, and data goes in as JSON that cannot end its script."""
    return _templates().get_template(f"{template}.html.j2").render(**values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("driftband.report", "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["chart_library"] = _chart_library()
    return templates


def _chart_library() -> str:
    """Bundling it takes longer than most reports, so it is kept beside Python's own bytecode."""
    kept = Path(cache_from_source(__file__)).with_name(f"charts-{vl_convert.__version__}.js")  # type: ignore[attr-defined]
    if kept.exists():
        return kept.read_text("utf-8")
    library = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError, DriftbandError):
        kept.parent.mkdir(parents=True, exist_ok=True)  # Python may have been told to write none
        with atomic(kept) as temporary:
            temporary.write_text(library, "utf-8")
    return library


def pack(frame: pl.DataFrame, *, is_tight: bool = False) -> str:
    """A table as JSON columns, gzipped, in base 64. Columns that are all null are left out.

    Packing that `is_tight` saves up to a third of the space, and takes ten times as long.
    """
    filled = [column.implode() for column in frame if column.null_count() < len(column)]
    text = pl.DataFrame(filled).write_ndjson() if filled else "{}"
    compress, level = (gzip.compress, 6) if is_tight else (igzip.compress, 3)
    return base64.b64encode(compress(text.encode(), level, mtime=0)).decode()


def pack_head(frame: pl.DataFrame, most_bytes: int) -> tuple[str, int]:
    """`pack` as many of the first rows as fit, and their number."""
    while len(packed := pack(frame)) > most_bytes and frame.height:
        frame = frame.head(int(frame.height * 0.9 * most_bytes / len(packed)))
    return packed, frame.height


@dataclass(frozen=True)
class Shelf:
    """Rows by their `owner`, in chunks that are unpacked only when asked for.

    Chunk i holds the owners below ``ends[i]`` that no earlier chunk has.
    """

    chunks: list[str]
    ends: list[int]

    @classmethod
    def of(
        cls, frames: Iterable[pl.DataFrame], most_bytes: int, *, is_tight: bool = False
    ) -> "Shelf":
        """As many of the `frames` as fit. They come in order of owner, as from `chunks_of`."""
        shelf = cls([], [])
        for frame in frames:
            if shelf.size + len(chunk := pack(frame, is_tight=is_tight)) > most_bytes:
                break
            shelf.chunks.append(chunk)
            shelf.ends.append(frame["owner"][-1] + 1)
        return shelf

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(map(len, self.chunks))

    @property
    def owners(self) -> int:
        """The number of the first owner that did not fit."""
        return self.ends[-1] if self.ends else 0


def chunks_of(frame: pl.DataFrame) -> Iterable[pl.DataFrame]:
    """Cut a table that is sorted by `owner` into pieces of whole owners."""
    start, owners = 0, frame["owner"]
    while start < frame.height:
        last = owners[min(start + CHUNK_ROWS, frame.height) - 1]
        stop = owners.search_sorted(last, side="right")
        yield frame[start:stop]
        start = stop


def points(share: float, rounding: Any = round, *, decimals: int = 0) -> str:
    """A probability in percentage points, with more `decimals` where it is near 0 or 1.

    >>> points(0.456), points(0.0156), points(0.00237, math.ceil), points(0.9996)
    ('46', '1.6', '0.24', '99.96')
    """
    edge = min(share, 1 - share)
    if 0 < edge < (0.1 if share < 0.5 else 0.01):
        decimals = max(decimals, min(1 - math.floor(math.log10(100 * edge)), 4))
    return f"{rounding(round(share * 10 ** (decimals + 2), 6)) / 10**decimals:.12g}"


def skipped_findings(skipped: Mapping[str, int] | None, noun: str = "row") -> list[Finding]:
    """Which rows were skipped, if that is known."""
    if skipped is None:
        return []
    if not (total := sum(skipped.values())):
        return [Finding(f"No {noun} was skipped.")]
    reasons = [f"{reason}: {count:,}" for reason, count in skipped.items() if count]
    return [Finding(f"{counted(total, noun)} could not be used.", cases=reasons)]

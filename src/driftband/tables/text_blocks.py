"""Cut a text input into blocks of whole lines, in UTF-8 with plain line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice

from driftband.errors import DriftbandError
from driftband.tables.unpacking import Input

LONGEST_LINE = 16_000_000
BLOCK_BYTES = 8_000_000  # at most LONGEST_LINE, so that only a line cut by a block can be longer
_TAIL_BYTES = 16_000  # the last block is at least this long, so that it holds all of a footer
_SAMPLE_BYTES = 64_000
_SAMPLE_LINES = 1000
# A few accents fit many code pages about as well, and this one is by far the most common.
_PRIOR: dict[str | None, float] = {"Windows-1252": 2.5}
_MOST_LINES_IN_CELL = 10_000


@dataclass(frozen=True)
class Block:
    """Whole lines of text, each with its line end."""

    text: bytes
    ascii: bool
    last: bool
    done: float


def read_blocks(file: Input) -> Iterator[Block]:
    """Blocks that end between records, so never inside a quoted cell. There is at least one."""
    decoder = _Decoder(file.name)
    carried = b""
    ahead = file.read(BLOCK_BYTES)
    while True:
        chunk, ahead = ahead, file.read(BLOCK_BYTES)
        last = len(ahead) < _TAIL_BYTES
        if last:
            chunk, ahead = chunk + ahead, b""
        text = carried + decoder.decode(chunk, ahead=ahead, last=last)
        line_start = carried.rfind(b"\n") + 1
        if len(text) - line_start > LONGEST_LINE and (
            text.find(b"\n", line_start, line_start + LONGEST_LINE + 1) < 0
        ):
            raise DriftbandError(
                f"{file.name} has a line of over {LONGEST_LINE // 10**6} MB, which is the limit. "
                "Save it with one row per line."
            )
        if last:
            yield Block(text.rstrip(b"\n\x1a") + b"\n", decoder.ascii, last=True, done=1.0)
            return
        end = _last_record_end(text)
        carried = text[end:]
        if end:
            yield Block(text[:end], decoder.ascii, last=False, done=file.done)


def _last_record_end(text: bytes) -> int:
    last_line_end = end = text.rfind(b"\n") + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    for _ in range(_MOST_LINES_IN_CELL):
        if quotes % 2 == 0 and (end or len(text) < LONGEST_LINE):
            return end
        start = text.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes -= text.count(b'"', start, end)
        end = start
    # A stray quote, as in 5" nails, never closes.
    return last_line_end


class _Decoder:
    """Passes ASCII through, and asks chardet for the encoding at the first other byte."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._encoding = "ascii"
        self._text: codecs.IncrementalDecoder | None = None
        self._line_ends = io.IncrementalNewlineDecoder(None, translate=True)

    @property
    def ascii(self) -> bool:
        return self._text is None

    def decode(self, chunk: bytes, *, ahead: bytes, last: bool) -> bytes:
        """`ahead` is what follows, in case the chunk stops in mid-character."""
        # UTF-16 without a byte-order mark is ASCII with NULs between the letters.
        if self._text is None and (not chunk.isascii() or b"\0" in chunk[:4]):
            self._encoding = self._detect(chunk + re.split(rb"[\r\n]", ahead, maxsplit=1)[0])
            self._text = codecs.getincrementaldecoder(self._encoding)()
        held_return = self._line_ends.getstate()[1]
        if self._text is None and not held_return and b"\r" not in chunk:
            return chunk
        try:
            text = self._text.decode(chunk, last) if self._text else chunk.decode()
        except UnicodeError as error:
            near = getattr(error, "object", b"")[max(getattr(error, "start", 0) - 20, 0) :][:40]
            raise DriftbandError(
                f"{self._name} looks like {self._encoding} text, but not near {near!r}. "
                "Save all of it as UTF-8."
            ) from None
        return self._line_ends.decode(text, last).encode()

    def _detect(self, chunk: bytes) -> str:
        import chardet

        sample = chunk[:_SAMPLE_BYTES]
        if b"\0" not in chunk[:64]:
            # Digits and English ids say nothing of the encoding, and drown out what does.
            lines = islice(filterfalse(bytes.isascii, chunk.splitlines()), _SAMPLE_LINES)
            cells = filterfalse(bytes.isascii, re.split(rb"[\0-\x1f,;]", b"\n".join(lines)))
            sample = b"\n".join(dict.fromkeys(cells)) + b"\n"
        guesses = chardet.detect_all(
            sample,
            ignore_threshold=True,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            prefer_superset=True,
        )
        encoding = max(guesses, key=lambda g: g["confidence"] * _PRIOR.get(g["encoding"], 1))[
            "encoding"
        ]
        if encoding is None:
            raise DriftbandError(
                f"{self._name} is not a table that driftband reads. "
                "Save it as CSV, xlsx, JSON Lines or Parquet, plain or gzipped."
            )
        return encoding

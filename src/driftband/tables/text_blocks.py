"""Cut a text input into blocks of whole lines, in UTF-8 with plain line ends."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from driftband.errors import DriftbandError
from driftband.tables.unpacking import Input

LONGEST_LINE = 16_000_000
BLOCK_BYTES = 8_000_000  # at most LONGEST_LINE, so that only a line cut by a block can be longer
_TAIL_BYTES = 16_000  # the last block is at least this long, so that it holds all of a footer
_MOST_LINES_IN_CELL = 10_000
_ASCII_LINES = re.compile(rb"(?:[\x01-\x7f]*[\r\n])?")
_SELF_EVIDENT = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # the last three have a byte-order mark


@dataclass(frozen=True)
class Block:
    """Part of a text."""

    text: bytes
    last: bool
    done: float


def decode(file: Input) -> Iterator[Block]:
    """The text in blocks that may end anywhere. There is at least one."""
    decoder = _Decoder(file)
    ahead, last = file.read(BLOCK_BYTES), False
    while not last:
        chunk, ahead = ahead, file.read(BLOCK_BYTES)
        last = len(ahead) < _TAIL_BYTES
        if last:
            chunk, ahead = chunk + ahead, b""
        yield Block(decoder.decode(chunk, ahead=ahead, last=last), last, 1.0 if last else file.done)


def whole_lines(name: str, blocks: Iterable[Block]) -> Iterator[Block]:
    """Blocks that end between records, so with a line end and never inside a quoted cell."""
    carried = b""
    for block in blocks:
        text = carried + block.text
        line_start = carried.rfind(b"\n") + 1
        if len(text) - line_start > LONGEST_LINE and (
            text.find(b"\n", line_start, line_start + LONGEST_LINE + 1) < 0
        ):
            raise DriftbandError(
                f"{name} has a line of over {LONGEST_LINE // 10**6} MB, which is the limit. "
                "Save it with one row per line."
            )
        if block.last:
            yield replace(block, text=text.rstrip(b"\n\x1a") + b"\n")
            return
        end = _last_record_end(text)
        carried = text[end:]
        if end:
            yield replace(block, text=text[:end])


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
    """Decodes as `Input.encoding`. Without one, ASCII passes until there is more to guess from."""

    def __init__(self, file: Input) -> None:
        self._file = file
        self._encoding = file.encoding
        self._text: codecs.IncrementalDecoder | None = None
        self._line_ends = io.IncrementalNewlineDecoder(None, translate=True)

    def decode(self, chunk: bytes, *, ahead: bytes, last: bool) -> bytes:
        """`ahead` is what follows, in case the chunk stops in mid-character."""
        # UTF-16 without a byte-order mark is ASCII with NULs between the letters.
        if not self._encoding and (not chunk.isascii() or b"\0" in chunk[:4]):
            self._encoding = self._guess(_ASCII_LINES.sub(b"", chunk, count=1) + ahead)
        if not (self._encoding or b"\r" in chunk or self._line_ends.getstate()[1]):
            return chunk
        if self._encoding and not self._text:
            self._text = codecs.getincrementaldecoder(self._encoding)()
        try:
            text = self._text.decode(chunk, last) if self._text else chunk.decode()
            return self._line_ends.decode(text, last).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError as error:
            near = getattr(error, "object", chunk)[max(getattr(error, "start", 0) - 20, 0) :][:40]
            raise DriftbandError(
                f"{self._file.name} is not {self._encoding} text near {near!r}. Name its encoding "
                "with --encoding (encoding= in Python), or save all of it as UTF-8."
            ) from None

    def _guess(self, text: bytes) -> str:
        encoding = guess_encoding(text)
        if encoding is None:
            raise DriftbandError(
                f"{self._file.name} is not a table that driftband reads. Save it as CSV, xlsx, "
                "JSON or Parquet, plain or compressed. If it is text, give its --encoding."
            )
        if codecs.lookup(encoding).name not in _SELF_EVIDENT:
            self._file.guessed_encodings = {self._file.name: encoding}
        return encoding


def guess_encoding(text: bytes) -> str | None:
    """The likeliest encoding of these bytes, or None if they are not text."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(text, encoding_era=era, prefer_superset=True)["encoding"]

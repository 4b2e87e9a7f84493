"""Keep a table's rows of data, and count the rest: empty rows, headers again, and footers."""

import re
from collections import Counter

import polars as pl

from driftband.core.labels import NO_VALUE, loose_name
from driftband.errors import DriftbandError
from driftband.tables.layout import NUMERIC, Header
from driftband.tables.source import Source, Span

_FOOTER_ROWS = 20
_SUMMARY = re.compile(
    r"((grand|overall|sub|class|column|weighted|national)[ -]?)?"
    r"(totals?|sum|overall|averages?|avg|mean|median|summary|std\.? ?dev|standard deviation"
    r"|totale|totaal|summe|summa|somme|suma|soma|gesamt(ergebnis|summe)?|insgesamt|razem|итого"
    r"|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|合計|合计|总计|平均)"
    r"( (of|for|all|result|score|count|rate|général|general|geral)\b.*| ?\(.*\))?[.:]?"
)
# These may be names, so they are a summary only below another, or in a column of numbers.
_MAYBE_SUMMARY = re.compile(r"(all|max(imum)?|min(imum)?|count|n|sd|std|media|(sub)?total .*):?")
_REMARK = re.compile(r"`{3}|#.*|.*[^\W\d].*\s.*|.*\s.*[^\W\d].*")


def keep_data_rows(
    cells: pl.DataFrame, span: Span, header: Header, selected: dict[str, int], *, at_end: bool
) -> Source:
    """Drop and count empty rows, repeats of the header, its units, and footers.

    A footer stands `at_end` of a file, or above a repeat of the header. The columns of `cells`
    are named by their position. It has all of them if any row may be dropped; see `may_drop_rows`.
    """
    frame = pl.DataFrame([cells[str(at)].alias(name) for name, at in selected.items()])
    if not (at_end or may_drop_rows(cells, header)):
        return Source(frame, (span,))
    index = pl.int_range(cells.height, eager=True)
    empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
    repeats = _header_repeats(cells, span, header)
    units = index < 0
    for row in header.units:
        same = (pl.nth(at).eq_missing(cell or None) for at, cell in enumerate(row))
        units |= cells.select(pl.all_horizontal(same)).to_series()
    repeated = index.is_in(repeats)
    footers = _footers(cells, [*repeats, cells.height] if at_end else repeats)
    dropped = {
        "empty row": empty,
        "repeated header": repeated,
        "units under the header": units,
        "total or footer": index.is_in(footers) & ~repeated & ~units,
    }
    skipped = {reason: int(rows.sum()) for reason, rows in dropped.items() if rows.any()}
    if not skipped:
        return Source(frame, (span,))
    kept = pl.select(~pl.any_horizontal(*dropped.values())).to_series()
    numbers = index + span.numbers if isinstance(span.numbers, int) else span.numbers
    return Source(frame.filter(kept), (Span(span.prefix, numbers.filter(kept)),), skipped)


def may_drop_rows(cells: pl.DataFrame, header: Header) -> bool:
    """Whether these columns leave open that a row is empty or repeats the header."""
    first = cells.to_series()
    if first.has_nulls() and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return True
    return bool(header.units) or _is_a_name(first, header).any()


def _as_name(cell: str | None) -> str:
    """A byte-order mark before the quotes of a joined file's first name makes them text."""
    return loose_name((cell or "").strip('"'))


def _is_a_name(column: pl.Series, header: Header) -> pl.Series:
    """Whether each cell may spell a name in the header: its own, or one of the first hundred."""
    names = {header.cells[int(column.name)], *header.cells[:100]} - {""}
    starts = (pl.escape_regex(name[:50]) + ("" if len(name) > 50 else '"?$') for name in names)
    return column.str.contains(f'(?i)^"?(?:{"|".join(starts)})')


def _header_repeats(cells: pl.DataFrame, span: Span, header: Header) -> list[int]:
    """The rows that are the header again, in any letter case."""
    named = [at for at, cell in enumerate(header.cells) if cell]
    rows = cells.with_row_index("row")
    for at in named[:5]:  # which leaves few rows to compare in full
        rows = rows.filter(_is_a_name(rows[str(at)], header))
        if rows.is_empty():
            return []
    if len(header.positions) == 1:  # Among words, such as "correct", the name may be a value.
        numbers = cells[str(named[0])].str.contains(r"^[+-]?\d").sum() if named else 0
        if numbers <= rows.height:
            return []
    expected, repeats = list(map(_as_name, header.cells)), []
    for number, *row in rows.iter_rows():
        names = list(map(_as_name, row))
        if names == expected:
            repeats.append(number)
        elif sorted(names) == sorted(expected):
            raise DriftbandError(
                f"{span.place(number)}: the header comes again, with its columns in another "
                "order. Give the files that were joined here one by one."
            )
    return repeats


def _footers(cells: pl.DataFrame, ends: list[int]) -> list[int]:
    """The totals and remarks just above each of `ends`, with labels that no other row has."""
    if cells.width == 1:
        return [end - 1 for end in ends if end and cells.item(end - 1, 0) == "```"]
    rows = _labelled_tails(cells, ends, remarks=True)
    only_first = pl.first().is_not_null() & pl.all_horizontal(pl.exclude("0").is_null())
    elsewhere = ~pl.int_range(pl.len()).is_in(rows)
    if rows and cells.select((only_first & elsewhere).any()).item():  # Data look like remarks here.
        return _labelled_tails(cells, ends, remarks=False)
    return rows


def _labelled_tails(cells: pl.DataFrame, ends: list[int], *, remarks: bool) -> list[int]:
    tails = [_tail(cells, end, remarks=remarks) for end in ends]
    labels = Counter(label for tail in tails for label in {label for _, label, _ in tail})
    in_data = {
        (at, text) for (at, text), times in labels.items() if (cells[:, at] == text).sum() > times
    }
    footers: list[int] = []
    for tail in tails:
        unsure = []
        for row, label, is_sure in tail:
            if label in in_data:
                break
            unsure.append(row)
            if is_sure:
                footers += unsure
                unsure = []
    return footers


def _tail(
    cells: pl.DataFrame, end: int, *, remarks: bool
) -> list[tuple[int, tuple[int, str], bool]]:
    """Each row above `end` that may be a footer, its label's column and text, and if it is sure."""
    start, tail = max(end - _FOOTER_ROWS, 0), []
    rows = cells[start:end].rows()
    for number, row in reversed(list(enumerate(rows, start))):
        values = [value for value in row if value is not None]
        if not values:
            continue
        at, label = row.index(values[0]), loose_name(values[0][:200])
        is_total = all(map(_fits_a_total, values[1:]))
        is_remark = remarks and len(values) == 1 and at == 0 and _REMARK.fullmatch(label)
        if is_remark or (is_total and _SUMMARY.fullmatch(label)):
            tail.append((number, (at, values[0]), True))
        elif is_total and _MAYBE_SUMMARY.fullmatch(label):
            above = [other[at] or "" for other in rows[: number - start]]
            among_numbers = 2 * sum(bool(NUMERIC.fullmatch(cell)) for cell in above) > len(above)
            tail.append((number, (at, values[0]), among_numbers))
        else:
            break
    return tail


def _fits_a_total(value: str) -> bool:
    word = loose_name(value[:200])
    is_number = re.match(r"[(+\-−$€£]*[.,]?\d|[=#]", word)
    return bool(is_number or word in (*NO_VALUE, "all", "–", "—") or _SUMMARY.fullmatch(word))

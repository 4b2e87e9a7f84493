"""Weeks, epoch times and given formats, and what a clock remembers between runs."""

import json
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from driftband.errors import DriftbandError, RowError
from driftband.tables.clocks import ClockReader, to_clock

MONDAYS = [date(2019, 12, 23) + timedelta(weeks=n) for n in range(60)]  # 2020 has 53 weeks
MOMENT = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)


def column(*values):
    return pl.Series("t", values)


@pytest.mark.parametrize("form", ["%G-W%V", "%GW%V", "%G w%-V", "%G-W%V-%u", "%GW%V%u", "%Y%m%d"])
def test_iso_weeks_and_compact_dates_need_no_option(form):
    text = column(*(day.strftime(form) for day in MONDAYS), "NA")
    assert to_clock(text).to_list() == [*MONDAYS, None]


@pytest.mark.parametrize("dtype", [pl.String, pl.Int32, pl.Float64])
def test_week_numbers_need_their_format(dtype):
    weeks = column(*(day.strftime("%G%V") for day in MONDAYS), None).cast(dtype)
    for form in ("%G%V", "%Y%V"):
        assert to_clock(weeks, time_format=form).to_list() == [*MONDAYS, None]
    with pytest.raises(RowError, match=r"202001.*--time-format.*%G%V"):
        to_clock(weeks)
    assert to_clock(weeks, time_format="number")[0] == 201952


@pytest.mark.parametrize(
    "numbers", [range(202001, 202054), range(199_990, 200_200), range(20240101, 20240199), [5, 9]]
)
def test_numbers_that_are_a_sound_clock_stay_numbers(numbers):
    assert to_clock(column(*numbers)).to_list() == list(numbers)


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("202003", "%Y%m", date(2020, 3, 1)),
        ("2020-10", "%Y-%U", date(2020, 3, 8)),
        ("2020045", "%Y%j", date(2020, 2, 14)),
        ("2020010114", "%Y%m%d%H", datetime(2020, 1, 1, 14)),
        (" 01|02|2020 00:00:01.5", "%d|%m|%Y %T.%f", datetime(2020, 2, 1, 0, 0, 1, 500_000)),
        ("14/Nov/2023:23:13:20 +0100", "%d/%b/%Y:%H:%M:%S %z", MOMENT),
        ("20231114T221320Z", "%Y%m%dT%H%M%SZ", MOMENT),
        ("1700000000", "%s", MOMENT),
        ("14h30", "%Hh%M", timedelta(hours=14.5)),
    ],
)
def test_given_formats(text, form, expected):
    assert to_clock(column(text, "NA", None), time_format=form).to_list() == [expected, None, None]


@pytest.mark.parametrize(("unit", "steps"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_epoch_times(unit, steps):
    numbers = column(1_700_000_000 * steps, None)
    for spelled in (numbers, numbers.cast(pl.String), numbers.cast(pl.Float64)):
        assert to_clock(spelled, time_unit=unit).to_list() == [MOMENT, None]
    assert to_clock(column(0, 1), time_unit=unit).diff().dt.total_nanoseconds()[1] == 10**9 // steps


def test_fractions_of_an_epoch_second():
    assert to_clock(column("1700000000,25"), time_unit="s")[0] == MOMENT + timedelta(seconds=0.25)


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        (1_700_000_000_000, {"time_unit": "s"}, "not a time in s since 1970"),
        (1_700_000_000, {"time_unit": "ms"}, "it fits s"),
        (1, {"time_unit": "days"}, "s, ms, us or ns"),
        (1, {"time_unit": "s", "time_format": "%s"}, "not both"),
        ("1", {"time_format": "yyyy-mm-dd"}, "strftime"),
        ("202153", {"time_format": "%G%V"}, "'202153' .* format %G%V"),
        ("1.2.24", {"time_format": "%d.%m.%Y"}, "not a time in the format"),
        ("2024-01-01 10:00 EST", {"time_format": "%F %R %Z"}, "In place of %Z"),
        ("2024-01-01 10:00", {"time_format": "%F %I:%M"}, "cannot be used"),
        ("2021-W53", {}, "not a time.*--time-format"),
        ("9999-12-31 23:59:59-05:00", {}, "outside the years"),
        (datetime.max, {}, "'9999-12-31 .* leave it blank"),
        (date.max, {}, "outside the years"),
    ],
)
def test_refusals(value, options, message):
    with pytest.raises(DriftbandError, match=message):
        to_clock(column(value), **options)


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("13/01/2024", "01/02/2024", date(2024, 2, 1)),
        ("0,5", "1.234", 1234),
        ("7", "20240131", 20240131),
        ("7", "202101", 202101),
        ("2024-01-31 10:00Z", "2024-02-01 10:00", "has no time zone"),
        ("2024-01-31 10:00", "2024-02-01 10:00+01:00", "time zone"),
        ("202053", "202101", "New Year"),
        ("2024-01-31", "5", "not a time|earlier rows hold a date"),
    ],
)
def test_a_saved_reader_goes_on_as_one_run_would(earlier, later, expected):
    first = ClockReader()
    first(column(earlier))
    second = ClockReader.from_dict(json.loads(json.dumps(first.to_dict())))
    assert second == first
    for read in (lambda: second(column(later)), lambda: to_clock(column(earlier, later))):
        if isinstance(expected, str):
            with pytest.raises(RowError, match=expected):
                read()
        else:
            assert read()[-1] == expected


def test_a_damaged_reader_is_refused():
    with pytest.raises(ValueError, match="decimal_mark"):
        ClockReader.from_dict({"decimal_mark": "x"})

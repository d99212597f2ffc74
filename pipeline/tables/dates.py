"""Dates and times in the spellings that spreadsheets use, and the features that they give."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct

DATE_FEATURES = ("days", "year_cos", "year_sin", "week_cos", "week_sin", "weekend")
TIME_FEATURES = ("hour_cos", "hour_sin")

_ANY = 0
_CLOCK = r"(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?"
# A zone is dropped, since the local hour says more than the hour in Greenwich.
_TIME = rf"(?:(?:^|T|,? +)(?P<time>{_CLOCK}) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:1[6-9]|2[01])\d\d"
_SPELLINGS = (
    rf"(?P<year>{_YEAR})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?",
    rf"(?P<year>{_YEAR})[-/年](?P<month>0?[1-9]|1[0-2])月?",
    r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>0[1-9]|[12]\d|3[01])",
    rf"(?P<first>[0-3]?\d)(?P<mark>[-/.]) ?(?P<second>[0-3]?\d)(?P=mark) ?(?P<year>{_YEAR}|\d\d)",
    rf"(?P<named>{_WEEKDAY}(?:{_DAY}\.?[- /]{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /])"
    r"(?P<year>(?:\d\d){1,2})",
    r"(?P<later>-?\d{1,5}) days?(?=,? \d)",  # A duration, as Python and pandas write it.
    "",
)
_PATTERNS = [re.compile(spelling + _TIME, re.IGNORECASE) for spelling in _SPELLINGS]


def date_parts(word: str) -> dict[str, str] | None:
    """Return the parts of a date or a time, or None if the word is not spelled like one."""
    for pattern in _PATTERNS:
        if found := pattern.fullmatch(word):
            return found.groupdict("")
    return None


class ColumnOfDates(NamedTuple):
    days: Array
    """Since 1970, with NaN for a cell that holds no date."""
    day_first: bool | None
    """None if it does not matter."""
    first_year: int | None
    """The first of the hundred years that two digits can mean."""


def read_dates(
    sheet: Sheet, index: int, usually_day_first: bool | None = None, first_year: int | None = _ANY
) -> ColumnOfDates:
    """01/02/24 is read like the column's dates, or other columns', or the training table's."""
    import pandas as pd

    words, codes = distinct(sheet.known(index))
    parts = [date_parts(word) for word in words]
    orders = _orders(parts)
    doubtful = [
        code
        for code, part in enumerate(parts)
        if part and "first" in part and int(part["first"]) != int(part["second"])
    ]
    day_first = None
    if doubtful:
        orders = orders or _orders_of_sheet(sheet)
        day_first = min(orders) if len(orders) == 1 else usually_day_first
        if day_first is None or len(_orders(parts)) > 1:
            sheet.refuse(
                codes == doubtful[0],
                index,
                "may have the day or the month first, and the other dates do not settle which. "
                "Write dates like 2024-01-31, or `ignore` the column.",
            )
    years = {int(part["year"]) for part in parts if part and len(part.get("year", "")) == 2}
    first_year = _first_year(years) if first_year == _ANY else first_year
    standard = [_standard(part, day_first, first_year) if part else "" for part in parts]
    stamps = pd.to_datetime(standard, format="mixed", errors="coerce").as_unit("s")
    days = (stamps.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    days += [int(part.get("later", 0)) if part else 0 for part in parts]
    return ColumnOfDates(np.append(days, np.nan)[codes], day_first, first_year)


def date_features(days: Array) -> Array:
    """Return the columns of DATE_FEATURES and TIME_FEATURES."""
    weekday = (np.floor(days) + 3) % 7  # 1970 began on a Thursday.
    year, week, hour = 2 * np.pi * np.array([days / 365.2425, weekday / 7, days % 1])
    weekend = np.where(np.isnan(days), np.nan, weekday >= 5)
    cycles = [np.cos(year), np.sin(year), np.cos(week), np.sin(week)]
    return np.column_stack([days, *cycles, weekend, np.cos(hour), np.sin(hour)])


def _orders(parts: list[dict[str, str] | None]) -> set[bool]:
    """Return whether days come first, for each date that can be read in only one way."""
    return {
        int(part["second"]) <= 12
        for part in parts
        if part and "first" in part
        if max(int(part["first"]), int(part["second"])) > 12 or part["mark"] == "."
    }


@lru_cache(maxsize=1)
def _orders_of_sheet(sheet: Sheet) -> set[bool]:
    samples = (sheet.words(index).drop_null()[:1000] for index in range(len(sheet.names)))
    return _orders([date_parts(word) for words in samples for word in words.to_pylist()])


def _first_year(years: set[int]) -> int:
    """Return 1950, or an earlier year if births in '51, '48 and '45 would else lie far apart."""
    first = 50
    if years.intersection(range(50, 60)):
        while years.intersection(range(max(first - 8, 25), first)):
            first -= 1
    return 1900 + first


def _standard(part: dict[str, str], day_first: bool | None, first_year: int | None) -> str:
    year, month, day = part.get("year", "1970"), part.get("month", "1"), part.get("day", "1")
    if "first" in part:
        day, month = (part["first"], part["second"])[:: 1 if day_first else -1]
    # The first models state no first year, and left the century beside a month's name to pandas.
    if len(year) == 2 and (first_year or "named" not in part):
        first_year = first_year or 1950
        year = str(first_year + (int(year) - first_year) % 100)
    if int(month) > 12:
        return ""
    date = part["named"] + year if "named" in part else f"{year}-{month:0>2}-{day:0>2}"
    return f"{date} {part['time']}".strip()

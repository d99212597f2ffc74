"""Dates and times in the spellings that spreadsheets use, and the features that they give."""

import re
from functools import lru_cache

import numpy as np

from labelgap.algorithms.arrays import Array
from labelgap.pipeline.readers.sheets.sheet import Sheet, distinct

DATE_FEATURES = ("days", "year_cos", "year_sin", "week_cos", "week_sin", "weekend")
TIME_FEATURES = ("hour_cos", "hour_sin")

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
    rf"(?P<named>{_WEEKDAY}(?:{_DAY}\.?[- /]{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /](?:\d\d){{1,2}})",
    "",
)
_PATTERNS = [re.compile(spelling + _TIME, re.IGNORECASE) for spelling in _SPELLINGS]


def date_parts(word: str) -> dict[str, str] | None:
    """Return the parts of a date or a time, or None if the word is not spelled like one."""
    for pattern in _PATTERNS:
        if found := pattern.fullmatch(word):
            return found.groupdict("")
    return None


def read_dates(
    sheet: Sheet, index: int, usually_day_first: bool | None = None
) -> tuple[Array, bool | None]:
    """Return days since 1970, and whether the column puts days before months, if that matters.

    01/02/2024 is read like the column's other dates, or else like other columns', or else by
    `usually_day_first`.
    """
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
            raise sheet.fault(
                (codes == doubtful[0]).argmax(),
                index,
                "may have the day or the month first, and the other dates do not settle which. "
                "Write dates like 2024-01-31, or `ignore` the column.",
            )
    standard = [_standard(part, day_first) if part else "" for part in parts]
    stamps = pd.to_datetime(standard, format="mixed", errors="coerce").as_unit("s")
    wrong = np.append(stamps.isna(), False) & [*(bool(word.strip("-–—.")) for word in words), False]
    if wrong.any():
        cause = "is not a date, in a column of dates. Correct it, or `ignore` the column."
        raise sheet.fault(wrong[codes].argmax(), index, cause)
    days = (stamps.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return np.append(days, np.nan)[codes], day_first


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


def _standard(part: dict[str, str], day_first: bool | None) -> str:
    year, month, day = part.get("year", "1970"), part.get("month", "1"), part.get("day", "1")
    if "first" in part:
        day, month = (part["first"], part["second"])[:: 1 if day_first else -1]
    if len(year) == 2:
        year = ("20" if int(year) < 50 else "19") + year
    if int(month) > 12:
        return ""
    return f"{part.get('named') or f'{year}-{month:0>2}-{day:0>2}'} {part['time']}".strip()

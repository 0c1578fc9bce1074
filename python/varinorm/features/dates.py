"""Dates that do not start with the year. A whole column shows whether the day is first."""

import re
from collections.abc import Iterable
from datetime import datetime

from varinorm.features.cells import Cell, days_since_1970

ORDERS = ("dmy", "mdy")
_MONTHS = "january february march april may june july august september october november december"
_PART = r"(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"{_PART}[-/. ] ?{_PART}[-/., ] ?(\d{{4}}|\d\d)"
    r"(?:,? (\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?)?",
    re.ASCII | re.IGNORECASE,
)


def read_date(text: str, order: str) -> float | None:
    """In days since 1970. A month's name overrides the order."""
    if not (match := _DATE.fullmatch(text)):
        return None
    day, month, year, hour, minute, second, half = match.groups()
    if day.isalpha() or (order == "mdy" and not month.isalpha()):
        day, month = month, day
    if month.isalpha():
        places = [i for i, name in enumerate(_MONTHS.split()) if name.startswith(month.lower())]
        month = places[0] + 1 if places else 0
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    hours = int(hour or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    try:
        clock = hours, int(minute or 0), int(second or 0)
        return days_since_1970(datetime(century + int(year), int(month), int(day), *clock))
    except ValueError:
        return None


def date_orders(cells: Iterable[Cell]) -> list[str]:
    """Those under which all of these words are dates. One will do if both read the same."""
    readings: dict[str, list[float | None]] = {order: [] for order in ORDERS}
    for cell in cells:
        for order, dates in list(readings.items()):
            dates.append(read_date(cell, order) if isinstance(cell, str) else None)
            if dates[-1] is None:
                del readings[order]
        if not readings:
            return []
    orders = list(readings)
    return orders[:1] if readings[orders[0]] == readings[orders[-1]] else orders

"""What the text of one cell means: a number, a truth value, a word, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

Cell = float | bool | str | None

EMPTY_MARKS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N"}
)
# These are empty in a feature too, but they are plausible names of classes.
WEAK_EMPTY_MARKS = frozenset({"-", "None"})
SECONDS_A_DAY = 86_400

_SHORT_WORDS = frozenset({"no", "ok", "on"})
_TRUTHS = {"true": True, "false": False}
_INFINITIES = frozenset({"inf", "Inf", "Infinity", "-inf", "-Inf", "-Infinity"})
_ISO_DATE = re.compile(r"\d{4}([-/])\d\d\1\d\d")
_DECORATED = re.compile(r"([-+(]?) ?[$€£¥]? ?(-?)([\d.,][\d., ']*?) ?[$€£¥%]?([-)]?)")
_CODE = re.compile(r"0\d+|-?\d{16,}")  # whose zeros or last digits a float would lose
_PLAIN = {
    mark: re.compile(rf"[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
    for mark in ".,"
}
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}([{separators}])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?")
    for mark, separators in {".": ", '", ",": ". '"}.items()
}


class Spelled(float):
    """A number that was written another way, as 007, 40% and 2024-01-31 are. A label keeps that."""

    text: str


class Plain(Spelled):
    """A number that was written as one. Only a category keeps the spelling: 250.0 is not 250.00."""


class Absent(float):
    """Of a key that a dict lacks: zero as a number, and no category."""


ABSENT = Absent()


def spelled(number: float, text: str, kind: type[Spelled] = Spelled) -> Spelled:
    cell = kind(number)
    cell.text = text
    return cell


def tidy(text: str) -> str:
    """One spelling for texts that look alike."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    text = text.strip()
    # A CSV parser leaves the quotes on a cell that follows a space.
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def is_plain_number(text: str, decimal: str) -> bool:
    text = text.strip(" ")
    return _PLAIN[decimal].fullmatch(text) is not None and not _CODE.fullmatch(text)


def read_number(text: str, decimal: str) -> float | None:
    """A tidy text as a number, also as spreadsheets show them: 1,234.5, (12), $3, 40%."""
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    if not (match := _DECORATED.fullmatch(text)):
        return None
    before, inner, digits, after = match.groups()
    signs = before + inner + after
    if signs not in ("", "+", "-", "()"):
        return None
    if grouped := _GROUPED[decimal].fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if not _PLAIN[decimal].fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) * (-1 if signs in ("-", "()") else 1)


def days_since_1970(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / SECONDS_A_DAY


def read_cell(text: str, decimal: str = ".") -> Cell:
    text = tidy(text)
    if text in EMPTY_MARKS:
        return None
    if text in _INFINITIES:
        return float(text)
    if text[0].isalpha():
        return _TRUTHS.get(text.lower(), text)
    if _ISO_DATE.match(text):
        try:
            return spelled(days_since_1970(datetime.fromisoformat(text.replace("/", "-"))), text)
        except ValueError:
            return text
    number = read_number(text, decimal)
    if number is None:
        return text
    return spelled(number, text, Plain if is_plain_number(text, decimal) else Spelled)


def is_date(cell: Cell) -> bool:
    return isinstance(cell, Spelled) and _ISO_DATE.match(cell.text) is not None


def show(cell: object) -> str:
    """A cell as a person would write it: 3, not 3.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def spelling(cell: object) -> str:
    return cell.text if isinstance(cell, Spelled) else show(cell)


def identity(cell: Cell) -> object:
    """Equal only for cells that mean the same everywhere, as 1, 1.00 and True do not."""
    return cell if isinstance(cell, str) else (type(cell), spelling(cell))


def folded(text: str) -> str:
    """One spelling for yes, Yes and YES. A code such as Aa, AAA or X1 keeps its case."""
    lower = text.lower()
    if text == lower or text not in (text.upper(), text.title(), text.capitalize()):
        return text
    letters = lower.replace(" ", "").replace("-", "")
    is_word = lower in _SHORT_WORDS or (len(letters) > 2 and len(set(letters)) > 1)
    return lower if is_word and letters.isalpha() else text


def find_decimal_mark(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that most texts need, and one text such as 1,234 that either mark can read."""
    votes: Counter[str] = Counter()
    ambiguous = None
    for text in texts:
        if "." in text or "," in text:
            point, comma = (read_number(tidy(text), mark) for mark in ".,")
            if (point is None) != (comma is None):
                votes["," if point is None else "."] += 1
            elif point != comma:
                ambiguous = ambiguous or text
    return (votes.most_common(1)[0][0] if votes else None), ambiguous

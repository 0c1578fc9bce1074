import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varinorm._core import parse_libsvm


def rows_of(parsed):
    pairs = list(zip(parsed["indices"].tolist(), parsed["values"].tolist(), strict=True))
    starts = parsed["row_starts"]
    return [pairs[starts[row] : starts[row + 1]] for row in range(len(starts) - 1)]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("final", [True, False])
def test_rows_comments_and_line_numbers(end, final):
    lines = [b"# made by hand", b"+1 qid:7 3:0.5\t1:-2 # why", b"", b"  -1 ", b"2.5 0:1e3"]
    parsed = parse_libsvm(end.join(lines) + end * final, 10)
    assert rows_of(parsed) == [[(3, 0.5), (1, -2.0)], [], [(0, 1000.0)]]
    assert parsed["labels"].tolist() == [1, -1, 2.5]
    assert parsed["lines"].tolist() == [11, 13, 14]
    assert parsed["next_line"] == 15


def test_labels_may_be_words_or_absent():
    parsed = parse_libsvm(b"spam 1:1\nham 1:2\nspam\n4:4\n3 1:1\n")
    assert parsed["words"] == [b"spam", b"ham"]
    assert parsed["word_codes"].tolist() == [0, 1, 0, -1, -1]
    np.testing.assert_array_equal(parsed["labels"], [np.nan] * 4 + [3])
    assert rows_of(parsed)[3] == [(4, 4.0)]


def test_numbers_are_rounded_as_python_rounds_them():
    random = np.random.default_rng(0)
    numbers = random.normal(size=3_000) * 10.0 ** random.integers(-12, 12, 3_000)
    texts = [format(x, style) for x in numbers for style in (".3f", ".9f", ".15g", ".17g", "+e")]
    texts += [".5", "5.", "-0", "1e-400", "4.9e-324", "0" * 30 + "1", "9" * 25, "1E+2"]
    parsed = parse_libsvm("".join(f"{text} 1:{text}\n" for text in texts).encode())
    assert parsed["values"].tolist() == parsed["labels"].tolist() == [float(t) for t in texts]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 5", "expected index:value, found '5'"),
        (b"1 a:1", "expected index:value"),
        (b"1 -1:1", "expected index:value"),
        (b"1 \xff\x00:1", r"found '\?\?:1'"),
        (b"1,2 1:1", "one label"),
        (b"1 2147483647:1", "above the limit"),
        (b"1 18446744073709551617:1", "above the limit"),
        *[
            (b"1 2:" + value, "not a finite number")
            for value in (b"", b"nan", b"inf", b"1e999", b"1,5", b"1.2.3", b"-", b"+-1", b"1:2")
        ],
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(ValueError, match=f"^line 3: .*{cause}"):
        parse_libsvm(b"1 1:1\r\n\r\n" + line + b"\r\n1 1:1\r\n")


@settings(max_examples=500, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*"019:.-+e# \t\r\nq,\0", "qid:", " 2:3", "é"]), max_size=25))
def test_any_text_parses_consistently_or_is_refused(pieces):
    try:
        parsed = parse_libsvm("".join(pieces).encode())
    except ValueError as error:
        assert str(error).startswith("line ")  # noqa: PT017
        return
    assert len(parsed["row_starts"]) - 1 == len(parsed["labels"]) == len(parsed["lines"])
    assert parsed["row_starts"][-1] == len(parsed["indices"]) == len(parsed["values"])
    assert np.isfinite(parsed["values"]).all()

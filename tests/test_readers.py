import bz2
import gzip
import lzma
import threading
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from varinorm.features.arrays import Coded, SparseRows, as_coded
from varinorm.features.cells import read_cell
from varinorm.readers import open_reader, source
from varinorm.readers.batches import Batch, regroup
from varinorm.readers.shuffling import looks_sorted, shuffled

CLEAN = "size,town,price\n1234.5,Ely,10\n-2,St Ives,20.25\n,Ely,30\n"
COLUMNS = {"size": [1234.5, -2, None], "town": ["Ely", "St Ives", "Ely"], "price": [10, 20.25, 30]}


def cells(column):
    column = as_coded(column)
    return [column.cells[code] for code in column.codes]


def read_batch(path, encoding="utf-8", **options):
    with closing(source.Source(str(path), encoding, threading.Event())) as opened:
        reader = open_reader(opened, **options)
        reader.wanted = {name: place for place, name in enumerate(reader.names)}
        return Batch.join(list(reader.batches()))


def read_file(path, **options):
    return {name: cells(column) for name, column in read_batch(path, **options).columns.items()}


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 64)


SPELLINGS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("20.25", '"20,25"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "accounting": CLEAN.replace("-2", "(2)").replace(",10", ",$10.00"),
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}").replace(" ", "\N{NO-BREAK SPACE}"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Prices, by town\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN,
    "notes": "Exported,2024-03-01,\nBy,someone,\n,,\n" + CLEAN,
    "group names": "About,,Money\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "blank rows": CLEAN.replace("-2", "\n,,\n  \n-2") + ",,\n\n",
    "totals": CLEAN + "Total,,60.25\n,,\n",
    "joined files": CLEAN.replace("-2", "size,town,price\n-2"),
    "comments": "# " + CLEAN.replace("-2", "# checked\n-2"),
    "aligned": ' size  town price\n1234.5 Ely   10 \n  -2 "St Ives" 20.25\n  NA Ely   30\n',
    "single spaces": 'size town price\n1234.5 Ely 10\n-2 "St Ives" 20.25\n Ely 30\n',
    "marked empty": CLEAN.replace("\n,", "\nn/a,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(write, spelling):
    assert read_file(write(SPELLINGS[spelling])) == COLUMNS


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("BZ2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_and_their_stumps(write, suffix, compress):
    packed = compress(CLEAN.encode())
    assert read_file(write(packed, f"data.csv.{suffix}")) == COLUMNS
    with pytest.raises(ValueError, match="damaged or cut short"):
        read_file(write(packed[:-12], f"data.csv.{suffix}"))


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    "rows", [["Total,1", "Men,2", "Total,3"], ["Men,2"] * 9 + ["Total,1", "Men,2"]]
)
def test_total_may_be_a_category(write, rows):
    assert len(read_batch(write("\n".join(["who,y", *rows])))) == len(rows)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("2019,2020,2021\n5,7,6\n1,2,3\n", ["2019", "2020", "2021"]),
        ("1,2,3\n5,7,6\n", ["1", "2", "3"]),
        ("cap,odour\nx,n\nb,a\nx,a\n", ["cap", "odour"]),
        ("x,n\nb,n\nx,a\n", ["1", "2"]),
    ],
)
def test_a_header_of_years_and_rows_of_words(write, text, names):
    assert list(read_file(write(text))) == names


def test_a_frames_index_comes_first_in_parquet_too(tmp_path):
    pd.DataFrame(COLUMNS, index=[7, 1, 2]).to_parquet(tmp_path / "data.parquet")
    assert list(read_file(tmp_path / "data.parquet")) == ["__index_level_0__", *COLUMNS]


def test_other_encodings_are_named_not_guessed(write):
    text = CLEAN.replace("St Ives", "Zürich")
    with pytest.raises(ValueError, match=r"line 3 is not UTF-8.*--encoding"):
        read_file(write(text.encode("cp1252")))
    for encoding in ("cp1252", "utf-16"):
        assert read_file(write(text.encode(encoding)), encoding=encoding)["town"][1] == "Zürich"


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("delimiter", "late"), [(",", "1.5"), (";", "1,5"), ("\t", "1.5")])
def test_a_late_fraction_among_integers(write, delimiter, late):
    rows = ["a b", *["1 2"] * 200, f"{late} 2", "3 4"]
    assert read_file(write("\n".join(rows).replace(" ", delimiter)))["a"][-3:] == [1, 1.5, 3]


def test_an_ambiguous_number_asks_for_the_decimal_mark(write):
    path = write("a\tb\n5\t1\n1,234\t2\n")
    with pytest.raises(ValueError, match=r"line 3, column 'a': '1,234'.*--decimal"):
        read_file(path)
    assert read_file(path, decimal=",")["a"] == [5, 1.234]
    assert read_file(path, decimal=".")["a"] == [5, 1234]


@pytest.mark.usefixtures("small_chunks")
def test_lines_are_counted_through_blank_rows_and_quoted_line_ends(write):
    text = "x,note\n" + '1,plain\n2,"two\nlines, ""quoted"""\n\n3,5" disk\n' * 40
    batch = read_batch(write(text))
    assert cells(batch.columns["note"]) == ["plain", 'two\nlines, "quoted"', '5" disk'] * 40
    assert batch.lines.tolist() == [5 * group + line for group in range(40) for line in (2, 3, 6)]
    for last, cause in [
        ("4,a,b", "has 3 cells"),
        ("4", "has 1 cell"),
        ('4,"a\n5,b', "never closed"),
    ]:
        with pytest.raises(ValueError, match=f"line 202.*{cause}"):
            read_file(write(text + last))


def test_headers(write):
    assert list(read_file(write("1,2.5,a\n3,4,b\n"))) == ["1", "2", "3"]
    assert list(read_file(write("0,1,2\n3.5,4,5\n"))) == ["0", "1", "2"]
    assert list(read_file(write(",x,x,\n0,1,2,\n"))) == ["Unnamed: 0", "x", "x.1", "Unnamed: 3"]
    assert read_file(write("a,b\nx,y\nz,w\n")) == {"a": ["x", "z"], "b": ["y", "w"]}
    assert read_file(write("a,b\nx,y\n"), header_line=0) == {"1": ["a", "x"], "2": ["b", "y"]}
    assert read_file(write("400,500\n1,2\n"), header_line=1) == {"400": [1], "500": [2]}
    with pytest.raises(ValueError, match="line 2 has 3 cells"):
        read_file(write("a,b\n1,2,3\n4,5,6\n"))


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("12%", 12),
        ("-$1,000", -1000),
        ("5-", -5),
        ("1 000 000", 1e6),
        ("TRUE", True),
        ("1970-01-02T12:00", 1.5),
        ("1970/01/03", 2),
        ("NaN", None),
        *[(word, word) for word in ("1,23", "1-2", "(5", "1_000", "1.2.3", "2020-13-45", "INF")],
    ],
)
def test_cells(text, cell):
    assert read_cell(text) == cell


def test_parquet_reads_as_csv_does(tmp_path):
    frame = pd.DataFrame(COLUMNS).assign(
        small=np.array([1, 2, 3], np.uint8),
        count=pd.array([1, None, 3], "Int64"),
        flag=[True, False, True],
        kind=pd.Categorical(["a", None, "b"]),
        day=pd.to_datetime(["2020-01-01", None, "2020-01-03"]),
    )
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert read_file(tmp_path / "data.parquet") == read_file(tmp_path / "data.csv")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", ">f4", "u1"])
def test_npy(tmp_path, write, order, dtype):
    matrix = np.asarray(np.arange(180_000).reshape(-1, 3) % 251, dtype, order)
    np.save(path := tmp_path / "data.npy", matrix)
    np.testing.assert_array_equal(np.column_stack(list(read_batch(path).columns.values())), matrix)
    with pytest.raises(ValueError, match="cut short"):
        read_batch(write(path.read_bytes()[:-1], "stump.npy"))


def test_npy_records_are_named_and_objects_refused(tmp_path):
    np.save(path := tmp_path / "data.npy", np.array([(1.5, "a")], [("x", "f8"), ("y", "U1")]))
    assert read_file(path) == {"x": [1.5], "y": ["a"]}
    np.save(path, np.array([[{}]], object))
    with pytest.raises(ValueError, match="pickled"):
        read_file(path)


@pytest.mark.usefixtures("small_chunks")
def test_libsvm_is_known_by_its_content(write):
    batch = read_batch(write("# a, b\r\n-1 \r\n" + "+1 2:0.5 7:1\r\nspam 1:1\r\n" * 30, "data.txt"))
    assert cells(batch.columns["label"]) == [-1] + [1, "spam"] * 30
    assert batch.lines.tolist() == list(range(2, 63))
    assert batch.sparse.indices.tolist() == [2, 7, 1] * 30
    assert read_file(write("id\ttime\n1\t12:30\n", "data.txt")) == {"id": [1], "time": ["12:30"]}


def test_a_shuffled_stream_has_every_row_once_and_is_well_mixed():
    n = 20_000
    row = np.arange(n)
    whole = Batch(
        row,
        {"half": Coded(row // (n // 2), ["a", "b"])},
        SparseRows(np.arange(n + 1), row, 1.0 * row),
    )
    batches = list(shuffled(regroup([whole], 1_000), 1_000, seed=0))
    mixed = Batch.join(batches)
    assert sorted(mixed.lines) == row.tolist()
    assert mixed.sparse.indices.tolist() == mixed.lines.tolist()
    assert cells(mixed.columns["half"]) == ["ab"[line >= n // 2] for line in mixed.lines.tolist()]
    assert all(0.35 < np.mean(batch.lines < n // 2) < 0.65 for batch in batches)


def test_sorted_targets_are_told_from_runs_and_chance():
    random = np.random.default_rng(0)
    assert looks_sorted(np.repeat([2.0, 0, 1], 50))
    assert looks_sorted(np.zeros(50))
    assert looks_sorted(-np.sort(random.normal(size=100)))
    assert looks_sorted(np.repeat([0.0, 1, 0, 1], 1_000))
    assert not looks_sorted(np.repeat(random.integers(2, size=500), 10) * 1.0)
    assert not looks_sorted(Coded(np.arange(100), random.normal(size=100).tolist()))
    assert not looks_sorted(random.normal(size=100).cumsum())
    assert not looks_sorted(1.0 * (random.random(5_000) < 0.002))

import numpy as np
import pytest
import scipy.sparse

from varinorm.features.arrays import RowError, SparseRows
from varinorm.features.categories import MOST_NAMED
from varinorm.features.columns import ColumnEncoding, kind_of
from varinorm.features.frames import Table, read_column
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import TableEncoding


def column(values):
    return read_column(np.array(values, object))


def dense(rows):
    if isinstance(rows, SparseRows):
        return scipy.sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape).toarray()
    return rows


def encoding_of(*names):
    return TableEncoding([*names, "y"], True, "y", [ColumnEncoding(name) for name in names])


def learn(encoding, **values):
    table = Table(
        {name: column(cells) for name, cells in values.items()}, len(next(iter(values.values())))
    )
    encoding.observe(table)
    return dense(encoding.read(table)).tolist()


def test_features_appear_as_the_stream_shows_them():
    encoding = encoding_of("x", "t", "late")
    first = learn(encoding, x=[1, 5, 9], t=["b", "a", "b"], late=[None] * 3)
    assert first == [[1, 1, 0], [5, 0, 1], [9, 1, 0]]
    second = learn(encoding, x=[None, 2], t=["c", "NA"], late=[7, 8])
    assert encoding.feature_names(encoding.features) == [
        "x",
        "t=b",
        "t=a",
        "x is empty",
        "t is empty",
        "t=c",
        "late",
    ]
    assert second == [[5, 0, 0, 1, 0, 1, 7], [2, 0, 0, 0, 1, 0, 8]]
    unknown = {"x": column([3]), "t": column(["new"]), "late": column([None])}
    assert encoding.read(Table(unknown, 1)).tolist() == [[3, 1, 0, 0, 0, 0, 8]]


def test_kinds_of_column():
    assert kind_of(column([f"id{i}" for i in range(100)])) == "identifier"
    assert kind_of(column(["0", "1", "2", "3+"] * 25)) == "text"
    assert kind_of(column([*range(100), "oops"])) == "number"
    assert kind_of(column([*range(100), *["unknown"] * 50])) == "number"
    assert kind_of(column([None, "-", ""])) == "empty"


def test_a_word_among_numbers_is_an_error_unless_it_means_empty():
    encoding = encoding_of("x")
    with pytest.raises(RowError, match="row 2, column 'x': 'none yet' is not a number"):
        learn(encoding, x=[1, 3, "none yet"])
    encoding.empty_words = ["none yet"]
    assert learn(encoding, x=[1, 3, "none yet"]) == [[1, 0], [3, 0], [3, 1]]


def test_many_categories_have_features_and_the_frequent_ones_names():
    encoding = encoding_of("t")
    values = [f"v{i}" for i in range(MOST_NAMED + 50)] * 3 + ["once"] + ["v999"]
    matrix = np.array(learn(encoding, t=values))
    assert matrix.shape[1] == MOST_NAMED + 51
    assert len(encoding.columns[0].categories) == MOST_NAMED
    assert matrix[-1, 0] == 1  # the commonest comes first
    assert encoding.columns[0].rare_cells == matrix[:, MOST_NAMED:].sum() == 151


def test_columns_are_found_by_name_or_by_place():
    encoding = encoding_of("Floor area", "b")
    learn(encoding, **{"Floor area": [1], "b": [2]})
    assert encoding.locate(["b", "extra", "floor_area"], True) == {"Floor area": 2, "b": 0}
    assert encoding.locate(["1", "2"], False) == {"Floor area": 0, "b": 1}
    with pytest.raises(ValueError, match="needs the columns 'b'"):
        encoding.locate(["Floor area", "c"], True)
    with pytest.raises(ValueError, match="must be 2 of them"):
        encoding.locate(["1"], False)


def one_row(*indices):
    return SparseRows(np.array([0, len(indices)]), np.array(indices), 10.0 + np.array(indices))


def test_indices_count_from_one_until_a_zero_arrives():
    encoding = IndexEncoding()
    encoding.extend(one_row(1, 2))
    assert dense(encoding.encode(one_row(0, 2, 9))).tolist() == [[0, 12]]
    encoding.extend(one_row(0, 4))
    assert dense(encoding.encode(one_row(0, 1, 2, 3, 4))).tolist() == [[11, 12, 10, 13, 14]]
    assert encoding.indices().tolist() == [1, 2, 0, 3, 4]
    from_zero = IndexEncoding()
    from_zero.extend(one_row(0, 2))
    assert dense(from_zero.encode(one_row(0, 2))).tolist() == [[10, 0, 12]]

"""Frames and dicts with text, dates and empty cells, through every interface in Python."""

import datetime
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import varinorm as vn
import varinorm.dask
import varinorm.river
from varinorm import _core
from varinorm.features import tokens
from varinorm.features.cells import folded
from varinorm.features.dates import date_orders, read_date

rng = np.random.default_rng
TOWNS = {"Ely": 0, "March": 3, "Soham": -2}


def shops(rows=3000, towns=TOWNS, seed=0):
    random = rng(seed)
    frame = pd.DataFrame(
        {
            "area": np.where(random.random(rows) < 0.1, np.nan, random.normal(50, 5, rows)),
            "town": random.choice(list(towns), rows),
            "open": random.random(rows) < 0.5,
            "day": np.datetime64("2024-01-01") + random.integers(300, size=rows).astype("m8[D]"),
            "shop": 1000 + 37 * random.integers(60, size=rows),
        }
    )
    y = frame.area.fillna(60) / 5 + frame.town.map(towns) + frame.open + frame.shop % 5
    return frame, y + frame.day.dt.day_of_year / 100 + 0.1 * random.normal(size=rows)


def as_polars(frame):
    return pytest.importorskip("polars").from_arrow(pa.Table.from_pandas(frame))


CONTAINERS = {
    "Arrow": pa.Table.from_pandas,
    "Polars": as_polars,
    "dicts": lambda frame: frame.to_dict("records"),
    "categorical": lambda frame: frame.astype({"town": "category"}),
    "nullable": lambda frame: frame.convert_dtypes(),
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_model(container, tmp_path):
    frame, y = shops()
    expected = vn.OnlineRegressor(text=["shop"]).fit(frame, y)
    assert 1 - expected.score(frame, y) < 0.002
    vn.OnlineRegressor(text=["shop"]).fit(container(frame), y).save(tmp_path / "m")
    model = pickle.loads(pickle.dumps(vn.load(tmp_path / "m")))
    assert model.text == ["shop"]
    for X in (frame, container(frame)):
        np.testing.assert_allclose(model.predict(X), expected.predict(frame), atol=1e-6)


def test_a_key_that_a_dict_lacks_is_zero_and_none_is_empty():
    rows = [{"a": 1.0}, {"b": 2.0, "t": "x"}, {"a": None, "t": "y"}, {"a": 3.0, "b": 1.0}] * 50
    model = vn.OnlineRegressor().fit(rows, [1, 6, 10, 5] * 50)
    effects = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert model.predict([{}]) == pytest.approx(model.intercept_)
    assert model.predict([{"b": 1, "other": 9}]) == pytest.approx(model.intercept_ + effects["b"])
    assert "a is empty" in effects
    model.partial_fit([{"c": value} for value in rng(0).normal(size=50)], np.zeros(50))
    assert model.coef_names_[-1] == "c"


def test_a_model_of_plain_columns_takes_later_empty_cells_but_an_array_does_not():
    frame = pd.DataFrame(rng(0).normal(10, 1, (2000, 2)), columns=["a", "b"])
    model = vn.OnlineRegressor().fit(frame, frame.a + frame.b)
    assert model.predict(frame[:1].assign(a=np.nan, b=0.0)) == pytest.approx(10, abs=0.3)
    holed = frame.assign(a=frame.a.where(frame.index % 3 > 0))
    for _ in range(3):
        model.partial_fit(holed, holed.a.fillna(20) + holed.b)
    assert model.score(holed, holed.a.fillna(20) + holed.b) > 0.99
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        vn.OnlineRegressor().fit(holed.to_numpy(), frame.b)


def test_new_categories_are_learned():
    model = vn.OnlineRegressor(text=["shop"]).fit(*shops())
    later = shops(towns=TOWNS | {"Wisbech": 20}, seed=1)
    assert model.partial_fit(*later).score(*later) > 0.99


@pytest.mark.parametrize("method", ["mixture", "ridge"])
def test_shards_that_saw_different_categories_merge(method):
    parts = [
        shops(1000, {"Ely": 0, town: value}, seed)
        for seed, (town, value) in enumerate(TOWNS.items())
    ]
    parts = [(frame.assign(area=frame.area.fillna(60)), y) for frame, y in parts]
    merged = vn.merge(vn.OnlineRegressor(text=["shop"], method=method).fit(*part) for part in parts)
    for part in parts:
        assert np.mean((merged.predict(part[0]) - part[1]) ** 2) < 1.2 * 0.1**2


def test_dask_shares_one_encoding():
    frame, y = shops()
    data = dd.from_pandas(frame.assign(y=y).sort_values("town", ignore_index=True), 5)
    model = varinorm.dask.fit(vn.OnlineRegressor(text=["shop"]), data[list(frame)], data.y)
    np.testing.assert_allclose(
        model.predict(frame),
        vn.OnlineRegressor(text=["shop"]).fit(frame, y).predict(frame),
        atol=0.01,
    )


def test_ids_have_no_cap(monkeypatch):
    ids = rng(0).integers(4000, size=30_000)
    X, y = pd.DataFrame({"id": [f"u{i}" for i in ids]}), rng(1).normal(size=4000)[ids]
    model = vn.OnlineRegressor().fit(X, y)
    assert (len(model.coef_), model.score(X, y)) == (len(set(ids)), pytest.approx(1, abs=1e-3))
    monkeypatch.setattr(tokens, "ROOM", 2000)
    crowded = vn.OnlineRegressor().fit(X, y)
    assert len(crowded.coef_) <= 2501
    assert crowded.score(X, y) > 0.6


@pytest.mark.parametrize(
    "words",
    [["not ", "Good ", "bad, ", "day "], ["не ", "Хорошо ", "плохо… ", "день "], list("不好坏天")],
)
def test_prose_in_any_script_is_words_and_pairs(words):
    picks = rng(0).integers(4, size=(3000, 7))
    X = pd.DataFrame({"text": ["".join(words[i] for i in row) for row in picks]})
    y = ((picks[:, :-1] == 0) & (picks[:, 1:] == 1)).any(axis=1)
    model = vn.OnlineClassifier().fit(X, y)
    assert len(model.coef_[0]) == 4 + 16
    assert model.score(X.assign(text=X.text.str.upper()), y) > 0.99


@pytest.mark.parametrize("crosses", ["all", [("a", "b")]])
def test_crosses(crosses):
    X = pd.DataFrame(rng(0).choice(list("pq"), (500, 2)), columns=["a", "b"])
    model = vn.OnlineClassifier(crosses=crosses).fit(X, X.a == X.b)
    assert model.score(X, X.a == X.b) == 1
    assert sum(name.startswith("a * b #") for name in model.coef_names_) == 4
    stream = varinorm.river.OnlineClassifier(crosses=crosses)
    for row in X.to_dict("records"):
        stream.learn_one(row, row["a"] == row["b"])
    assert [stream.predict_one({"a": "p", "b": b}) for b in "pq"] == [True, False]


def test_river_reads_cells_as_the_estimators_do():
    frame, y = shops(4000)
    model = varinorm.river.OnlineRegressor(text=["shop"])
    quick = varinorm.river.OnlineRegressor()
    for row, target in zip(frame.to_dict("records"), y, strict=True):
        model.learn_one(row, target)
        quick.learn_one({"town": row["town"]}, TOWNS[row["town"]])
    errors = [model.predict_one(row) for row in frame.to_dict("records")] - y
    assert np.mean(errors**2) < 1.5 * 0.1**2
    assert [quick.predict_one({"town": town}) for town in ("March", "MARCH")] == pytest.approx(
        [3, 3], abs=0.01
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": ["nope"]}, "text names 'nope'"),
        ({"text": "shop"}, "a list"),
        ({"crosses": ["town"]}, "pairs"),
    ],
)
def test_options_that_name_no_column_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        vn.OnlineRegressor(**options).fit(*shops(50))


def test_the_hash_is_xxh64():
    texts = "", "a", "varinorm", "x" * 13 + "é", "0123456789" * 7
    assert list(map(_core.xxh64, texts)) == [
        0xEF46DB3751D8E999,
        0xD24EC4F1A98C6E5B,
        0x26F4E9E05A49A080,
        0x29EB6CD2400C1E0F,
        0x4916A0F3F0E1C781,
    ]  # from the reference library


def test_casings_of_a_word_are_one_and_codes_keep_theirs():
    assert {folded(text) for text in ("yes", "Yes", "YES")} == {"yes"}
    assert {folded(text) for text in ("New York", "NEW YORK", "new york")} == {"new york"}
    codes = ["Aa", "AA", "Aaa", "AAA", "X1", "x1", "aBc"]
    assert list(map(folded, codes)) == codes


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("31/01/2024", "dmy"),
        ("1/31/24", "mdy"),
        ("31-Jan-24", "mdy"),
        ("January 31st, 2024", "dmy"),
        ("31.1.2024 12:00 AM", "dmy"),
    ],
)
def test_dates(text, order):
    assert read_date(text, order) == (datetime.date(2024, 1, 31) - datetime.date(1970, 1, 1)).days
    assert len(date_orders([text])) == 1
    assert date_orders(["01/02/2024"]) == ["dmy", "mdy"]
    assert date_orders([text, "soon"]) == []

"""Raw tables, ids and prose: quality beside tuned pipelines, and speed beside VW and River.

It needs --sets, with a folder `tables` beside that one.
"""

import numpy as np
import pandas as pd
import pytest
import vowpalwabbit
from river import linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import varinorm as vn
import varinorm.river
from bench_files import LOGISTIC, fit, vw_fit

TARGETS = {"bank": "Y", "fraud": "FraudFound_P", "access": "ACTION", "reviews": "sentiment"}


@pytest.fixture
def table(request):
    if not (sets := request.config.getoption("--sets")):
        pytest.skip("needs --sets")

    def read(name):
        if name == "banking77":
            parts = [
                pd.read_csv(sets.parent / f"tables/{name}_{p}.csv.gz") for p in ("train", "test")
            ]
        else:
            parts = train_test_split(
                pd.read_csv(sets.parent / f"tables/{name}.csv.gz"), random_state=0
            )
        target = TARGETS.get(name, "category")
        return [x for part in parts for x in (part.drop(columns=target), part[target])]

    return read


def row(name, peer, ours, theirs, digits=".4f"):
    return {
        "table": name,
        "peer": peer,
        "ours": f"{ours:{digits}}",
        "the peer's": f"{theirs:{digits}}",
    }


@pytest.mark.parametrize("name", ["bank", "fraud", "access"])
def test_categories(name, table, report):
    X, y, test_X, test_y = table(name)
    ids = list(X) if name == "access" else None
    text = ids or list(X.select_dtypes(exclude="number"))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder=StandardScaler()
    )
    Z, test_Z = encoder.fit_transform(X), encoder.transform(test_X)
    peers = (
        LogisticRegression(alpha=1 / C, max_iter=1000).fit(Z, y) for C in np.logspace(-2, 2, 9)
    )
    best = min(log_loss(test_y, peer.predict_proba(test_Z)) for peer in peers)
    ours = log_loss(test_y, vn.OnlineClassifier(text=ids).fit(X, y).predict_proba(test_X))
    report("tables", row(f"{name}, log-loss", "one-hot `LogisticRegression`", ours, best))


def test_crosses(table, report):
    X, y, test_X, test_y = table("access")

    def lines(rows):
        return [
            " ".join(f"|{chr(97 + i)} {cell}" for i, cell in enumerate(r)) for r in rows.to_numpy()
        ]

    def vw_loss(options, passes):
        learner = vowpalwabbit.Workspace(f"{LOGISTIC} -q :: -b 22 --quiet {options}")
        for line in [
            f"{2 * label - 1} {line}" for label, line in zip(y, lines(X), strict=True)
        ] * passes:
            learner.learn(line)
        return log_loss(
            test_y, [1 / (1 + np.exp(-learner.predict(line))) for line in lines(test_X)]
        )

    settings = ["--coin", *(f"-l {rate}" for rate in (0.1, 0.2, 0.5, 1))]
    best = min(vw_loss(options, passes) for options in settings for passes in (1, 2, 4))
    model = vn.OnlineClassifier(text=list(X), crosses="all").fit(X, y)
    ours = log_loss(test_y, model.predict_proba(test_X))
    report("tables", row("access with all crosses, log-loss", "VW with `-q ::`", ours, best))


@pytest.mark.parametrize("name", ["reviews", "banking77"])
def test_prose(name, table, report):
    X, y, test_X, test_y = table(name)
    best = 0
    for longest in (1, 2):
        words = TfidfVectorizer(ngram_range=(1, longest), sublinear_tf=True)
        Z, test_Z = words.fit_transform(X.iloc[:, 0]), words.transform(test_X.iloc[:, 0])
        best = max(
            best, *(LinearSVC(C=C).fit(Z, y).score(test_Z, test_y) for C in (0.1, 0.3, 1, 3))
        )
    ours = vn.OnlineClassifier().fit(X, y).score(test_X, test_y)
    report("tables", row(f"{name}, accuracy", "TF-IDF and `LinearSVC`", ours, best, ".1%"))


def zipf_ids(rows, columns):
    random = np.random.default_rng(0)
    ids = (100_000 ** random.random((rows, columns))).astype(int)
    scores = random.normal(size=100_001)[(ids + 7 * np.arange(columns)) % 100_001].sum(axis=1)
    return ids, np.where(scores - scores.mean() > random.logistic(size=rows), 1, -1)


@pytest.mark.parametrize("kind", ["ids", "words"])
def test_file_to_model(kind, race, report, tmp_path):
    ids, y = zipf_ids(1_000_000, 8)
    frame = "v" + pd.DataFrame(ids, columns=list("abcdefgh")).astype(str)
    joined = frame.a.str.cat(frame.iloc[:, 1:], sep=" ")
    if kind == "words":
        frame, features, options = joined.to_frame("text"), " | " + joined, "--ngram 2"
    else:
        spaces = [f" |{name} " + frame[name] for name in frame]
        features, options = spaces[0].str.cat(spaces[1:]), ""
    frame.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "rows.vw").write_text("\n".join(y.astype(str).astype(object) + features) + "\n")
    seconds, peers = race(
        lambda: bool(fit(tmp_path / "rows.csv", "--passes=1")),
        {"vw": lambda: bool(vw_fit(tmp_path / "rows.vw", f"{LOGISTIC} --coin -b 22 {options}"))},
        rounds=1,
    )
    sizes = [(tmp_path / name).stat().st_size for name in ("rows.csv.vn", "rows.vw.model")]
    figures = {"seconds": seconds, "times faster than VW": peers["vw"] / seconds}
    report(
        "ids to model",
        {"a million rows of 8": kind, **figures, "file over VW's": sizes[0] / sizes[1]},
    )


def test_one_dict(race, report):
    ids, y = zipf_ids(20_000, 8)
    rows = [{name: f"v{cell % 50}" for name, cell in zip("abcdefgh", r, strict=True)} for r in ids]

    def stepping(make):
        def contender():
            model = make()
            for x, label in zip(rows, (y > 0).tolist(), strict=True):
                model.predict_proba_one(x)
                model.learn_one(x, label)
            return len(rows)

        return contender

    peer = stepping(
        lambda: preprocessing.OneHotEncoder(drop_zeros=True) | linear_model.LogisticRegression()
    )
    seconds, peers = race(stepping(varinorm.river.OnlineClassifier), {"river": peer}, rounds=3)
    report(
        "one dict", {"µs a row": 1e6 * seconds, "times faster than River": peers["river"] / seconds}
    )

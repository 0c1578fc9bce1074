"""A folder of data sets: files NAME.npz with `X` and `y` in streaming order, and an index.json that
gives each NAME its "task" (binary, multiclass or regression) and "time_series"."""

import functools

import numpy as np
from sklearn.metrics import log_loss

import varinorm as vn


class DataSet:
    def __init__(self, folder, name, facts):
        self.name, self.task, self.time_series = name, facts["task"], facts.get("time_series")
        self.path = folder / f"{name}.npz"
        self.regression = self.task == "regression"

    @functools.cached_property
    def rows(self):
        with np.load(self.path) as arrays:
            X, y = arrays["X"].astype(float), arrays["y"]
        return X, y.astype(float) if self.regression else np.unique(y, return_inverse=True)[1]

    def estimator(self, **options):
        return (vn.OnlineRegressor if self.regression else vn.OnlineClassifier)(**options)

    def loss(self, y, predictions):
        """Mean squared error over the variance of y, or mean log-loss."""
        if self.regression:
            return float(np.mean((predictions - y) ** 2) / self.rows[1].var())
        return log_loss(y, predictions, labels=np.unique(self.rows[1]))

    def progressive_loss(self, **options):
        X, y = self.rows
        classes = {} if self.regression else {"classes": np.unique(y)}
        return self.loss(y, self.estimator(**options).progressive(X, y, **classes))

    def held_out_loss(self, model, X, y):
        return self.loss(y, model.predict(X) if self.regression else model.predict_proba(X))

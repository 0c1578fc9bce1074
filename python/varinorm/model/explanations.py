"""Each input column's part in a score, measured from a row with every feature at its mean."""

from typing import Any

import numpy as np
import scipy.sparse

from varinorm.features.arrays import Floats, SparseRows
from varinorm.features.table import TableEncoding
from varinorm.model.model import Model

MOST_KEPT_ROWS = 512  # on which the importances of a basis are measured
_ROWS_AT_ONCE = 2048


class Explainer:
    """Features fall into groups: a column's, or a cross's, whose part its two columns share."""

    def __init__(self, model: Model) -> None:
        self._model, core = model, model.core
        self._means, self._variances = core.column_moments()
        self._inputs = np.array(sorted(core.knots() if core.basis_columns else ()), np.intp)
        self._slopes = model.by_class(core.coef[:, core.basis_columns :].T.copy())
        self._slopes[self._inputs] = 0  # their parts come from scoring
        if isinstance(table := model.encoding, TableEncoding):
            self.names = [column.name for column in table.columns]
            self._groups, members = table.feature_groups(core.features)
            cells = [(1 / len(own), g, c) for g, own in enumerate(members) for c in own]
            shares, *places = np.transpose(cells)
            self._shares = scipy.sparse.csr_array((shares, np.array(places, np.intp)))
            self._exclusive = np.flatnonzero([column.kind == "text" for column in table.columns])
        else:
            self.names, order = model.feature_names(), table.feature_order()
            self._groups = np.arange(core.features) if order is None else np.asarray(order)
            self._shares = scipy.sparse.eye_array(core.features, format="csr")
            self._exclusive = np.empty(0, np.intp)

    def baseline(self) -> Floats:
        """The scores of the mean row."""
        curved = self._scores(self._means[None, self._inputs])[0]
        return np.asarray(curved + self._means @ self._slopes)

    def parts(self, rows: Any) -> Floats:
        """By row, column and output."""
        self._model.scores(rows)  # refuses what `predict` would
        if isinstance(rows, SparseRows):
            rows = scipy.sparse.csr_array((rows.data, rows.indices, rows.indptr), rows.shape)
        features = np.arange(len(self._groups))
        outputs = []
        for slopes in self._slopes.T:
            shape = len(features), self._shares.shape[0]
            weights = scipy.sparse.csr_array((slopes, (features, self._groups)), shape)
            weights = weights @ self._shares
            outputs.append(_dense(rows @ weights) - self._means @ weights)
        parts = np.stack(outputs, axis=-1)
        for first in range(0, len(parts) * bool(len(self._inputs)), _ROWS_AT_ONCE):
            block = slice(first, first + _ROWS_AT_ONCE)
            parts[block] += self._curved_parts(_dense(rows[block][:, self._inputs]))
        return parts

    def importances(self) -> Floats:
        """The standard deviation of each column's part, pooled over the outputs."""
        count = self._shares.shape[0]
        variances = np.zeros(count)
        for slopes in self._slopes.T:
            variances += np.bincount(self._groups, slopes**2 * self._variances, count)
            # One category excludes the others, so their covariances are minus the means' products.
            means = slopes * self._means
            sums, squares = (np.bincount(self._groups, x, count) for x in (means, means**2))
            variances[self._exclusive] -= (sums**2 - squares)[self._exclusive]
        variances = variances.clip(0) @ self._shares.power(2)
        if len(self._inputs):
            kept = self._model.core.kept_rows(self._inputs.tolist(), MOST_KEPT_ROWS)
            variances += self._curved_parts(kept).var(axis=0).sum(axis=1)
        return np.asarray(np.sqrt(variances / self._slopes.shape[1]))

    def feature_importances(self) -> Floats:
        """Of each coefficient of a linear model, in their order."""
        sizes = np.sqrt((self._slopes**2).mean(axis=1) * self._variances)
        order = self._model.encoding.feature_order()
        return np.asarray(sizes if order is None else sizes[np.argsort(order)])

    def _curved_parts(self, cells: Floats) -> Floats:
        """What the score loses if one group of the basis's inputs is set to its means."""
        scores, groups = self._scores(cells), self._groups[self._inputs]
        parts = np.zeros((len(cells), len(self.names), scores.shape[1]))
        for group in np.unique(groups):
            lost = scores - self._scores(
                np.where(groups == group, self._means[self._inputs], cells)
            )
            shares = self._shares[[group]]
            parts[:, shares.indices] += shares.data[:, None] * lost[:, None]
        return parts

    def _scores(self, cells: Floats) -> Floats:
        """Of rows that have only the basis's inputs."""
        starts, indices = (
            np.arange(len(cells) + 1) * cells.shape[1],
            np.tile(self._inputs, len(cells)),
        )
        rows = SparseRows(starts, indices, cells.ravel(), len(self._groups))
        return self._model.by_class(self._model.scores(rows))


def coefficient_errors(model: Model, features: Any) -> Floats | None:
    """Standard errors, or None unless the model maximises a likelihood on a whole matrix."""
    core, options = model.core, model.options
    is_optimum = model.notes.get("optimum_of") == core.rows
    if not (
        (is_optimum or (options.method == "ridge" and model.labels is None))
        and options.loss_name in ("squared", "logistic", "poisson", "gamma", "tweedie")
        and (core.form, core.outputs, options.basis) == ("dense", 1, "linear")
        and (options.domain, options.class_weight) == (None, None)
        and core.rows > 2 * core.features
        and not model.follower
    ):
        return None
    order = model.encoding.feature_order()
    places = np.asarray(features if order is None else np.argsort(order)[features], np.intp)
    steps = SparseRows(np.arange(len(places) + 1), places, np.ones(len(places)), core.features)
    return core.standard_errors(steps, differences=True)[:, 0]


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix, np.float64)

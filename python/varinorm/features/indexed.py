"""The indices of a LIBSVM file to features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from varinorm.features.arrays import Integers, SparseRows
from varinorm.features.encoding import Encoding, RawRows


@dataclass
class IndexEncoding(Encoding):
    """Files count from 1 or from 0, and a stream shows which only when an index 0 arrives.

    Index i is feature i - 1 until then. Index 0 then takes the next free feature, `zero_feature`,
    and indices above that are their own features. If it comes in the first batch, all of them are.
    """

    features: int = 0
    zero_feature: int | None = None
    provisional: bool = False  # the features were learned from arrays, so the base is open
    kind: ClassVar[str] = "indices"

    def observe(self, rows: RawRows) -> None:
        assert rows.sparse is not None
        self.extend(rows.sparse)

    def read(self, rows: RawRows) -> SparseRows:
        assert rows.sparse is not None
        self.settle_base(rows.sparse)
        return self.encode(rows.sparse)

    def feature_order(self) -> Integers | None:
        return self.indices() if self.zero_feature else None

    def feature_names(self, width: int) -> list[str]:
        return [str(index) for index in np.sort(self.indices()).tolist()]

    def shared_facts(self, width: int) -> dict[str, Any]:
        """A shard may lack the last indices."""
        return {"place of index 0": self.zero_feature}

    def widen(self, width: int) -> None:
        self.features = width

    def settle_base(self, rows: SparseRows) -> None:
        if self.provisional and len(rows.indices):
            self.zero_feature = 0 if rows.indices.min() == 0 else None
            self.provisional = False

    def extend(self, rows: SparseRows) -> None:
        self.settle_base(rows)
        if len(rows.indices):
            if self.zero_feature is None and rows.indices.min() == 0:
                self.zero_feature = self.features
                self.features += 1
            width = int(rows.indices.max()) + (self.zero_feature is not None)
            self.features = max(self.features, width)

    def encode(self, rows: SparseRows) -> SparseRows:
        """Entries whose index was never learned are dropped: their coefficient is zero."""
        indptr, features, data = rows.indptr, self.features_of(rows.indices), rows.data
        if len(features) and (features.min() < 0 or features.max() >= self.features):
            known = (features >= 0) & (features < self.features)
            self.surprises["entries whose index was never learned"] += int((~known).sum())
            indptr = np.concatenate([[0], np.cumsum(known)])[indptr]
            features, data = features[known], data[known]
        return SparseRows(indptr, features, data, self.features)

    def features_of(self, indices: Integers) -> Integers:
        if self.zero_feature is None:
            return indices - 1
        if self.zero_feature == 0:
            return indices
        return np.where(indices == 0, self.zero_feature, indices - (indices <= self.zero_feature))

    def indices(self) -> Integers:
        """The index in the file of each feature."""
        ascending = np.arange(self.features) + (self.zero_feature is None)
        return ascending[np.argsort(self.features_of(ascending), kind="stable")]

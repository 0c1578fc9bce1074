"""The indices of a LIBSVM file to features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from varinorm.features.arrays import Integers, SparseRows
from varinorm.features.encoding import Encoding, RawRows
from varinorm.features.frames import Table
from varinorm.features.tokens import Vocabulary

DIRECT = 1 << 21
_EVERY_INDEX = 1 << 31


@dataclass
class IndexEncoding(Encoding):
    """Files count from 1 or from 0, and a stream shows which only when an index 0 arrives.

    Index i is feature i - 1 until then. Index 0 then takes the next free feature, `zero_feature`,
    and indices above that are their own features. If it comes in the first batch, all of them are.

    Indices beyond `direct` get features in the order of their arrival, so that a model's size
    follows what it has seen.
    """

    features: int = 0
    zero_feature: int | None = None
    provisional: bool = False  # the features were learned from arrays, so the base is open
    direct: int | None = None  # once a far index has come
    vocabulary = Vocabulary()  # an instance has its own from then on
    kind: ClassVar[str] = "indices"

    @classmethod
    def from_description(
        cls, fields: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> IndexEncoding:
        encoding = cls(**fields)
        encoding.vocabulary = Vocabulary(arrays, _EVERY_INDEX)
        return encoding

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self.vocabulary.arrays()

    def table_of(self, X: Any, *, learning: bool = False) -> Table:
        """A SciPy matrix as wide as the file, for a model that has far indices."""
        X = X.tocsr()
        indices = X.indices + (self.zero_feature is None)
        return Table({}, X.shape[0], SparseRows(X.indptr, indices, X.data))

    def observe(self, rows: RawRows) -> None:
        assert rows.sparse is not None
        self.extend(rows.sparse)

    def read(self, rows: RawRows) -> SparseRows:
        assert rows.sparse is not None
        self.settle_base(rows.sparse)
        return self.encode(rows.sparse)

    def feature_order(self) -> Integers | None:
        return self.indices() if self.zero_feature or self.direct else None

    def feature_names(self, width: int) -> list[str]:
        return [str(index) for index in np.sort(self.indices()).tolist()]

    def shared_facts(self, width: int) -> dict[str, Any]:
        """A shard may lack the last indices."""
        return {
            "place of index 0": self.zero_feature,
            "far indices": self.vocabulary.keys().tolist(),
        }

    def absorb(self, other: Encoding, width: int, other_width: int) -> tuple[int, None]:
        self.features = max(width, other_width)
        return self.features, None

    def settle_base(self, rows: SparseRows) -> None:
        if self.provisional and len(rows.indices):
            if rows.indices.min() > 0 and rows.indices.max() < self.features:
                raise ValueError(
                    "the model learned arrays, and these indices may count from 0 or from 1. "
                    "Say which with --first-index"
                )
            self.zero_feature = 0 if rows.indices.min() == 0 else None
            self.provisional = False

    def extend(self, rows: SparseRows) -> None:
        self.settle_base(rows)
        if len(rows.indices) and self.direct is None:
            if self.zero_feature is None and rows.indices.min() == 0:
                self.zero_feature = self.features
                self.features += 1
            width = int(rows.indices.max()) + (self.zero_feature is not None)
            if width > (most := max(self.features, DIRECT)):
                self.direct, self.vocabulary = (width := most), Vocabulary({}, _EVERY_INDEX)
            self.features = max(self.features, width)
        if self.direct is not None:
            self.features = self.vocabulary.add(
                rows.indices[self._is_far(rows.indices)], self.features
            )

    def _is_far(self, indices: Integers) -> NDArray[np.bool_]:
        features = self._direct_features(indices)
        return (features < 0) | (features >= (self.direct or 0))

    def encode(self, rows: SparseRows) -> SparseRows:
        """Entries whose index was never learned are dropped: their coefficient is zero."""
        features = self.features_of(rows.indices)
        encoded = SparseRows(rows.indptr, features, rows.data, self.features)
        if len(features) and (features.min() < 0 or features.max() >= self.features):
            known = (features >= 0) & (features < self.features)
            self.surprises["entries whose index was never learned"] += int((~known).sum())
            return encoded.only(known)
        return encoded

    def features_of(self, indices: Integers) -> Integers:
        features = self._direct_features(indices)
        if self.direct is not None:
            features, far = features.copy(), self._is_far(indices)
            features[far] = self.vocabulary.find(indices[far])
        return features

    def _direct_features(self, indices: Integers) -> Integers:
        if self.zero_feature is None:
            return indices - 1
        if self.zero_feature == 0:
            return indices
        return np.where(indices == 0, self.zero_feature, indices - (indices <= self.zero_feature))

    def indices(self) -> Integers:
        """The index in the file of each feature."""
        ascending = np.arange(self.direct or self.features) + (self.zero_feature is None)
        direct = ascending[np.argsort(self._direct_features(ascending), kind="stable")]
        return np.concatenate([direct, self.vocabulary.keys().astype(np.int64)])

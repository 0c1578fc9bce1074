"""Class labels of any type, and the indices that the core knows them by."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from varinorm.features.arrays import Floats
from varinorm.features.table import list_names


class Labels:
    """The core numbers classes as they arrive; users see them sorted, as in scikit-learn."""

    def __init__(self, values: Iterable[Any] = (), dtype: DTypeLike | None = None) -> None:
        self.values: list[Any] = []
        self.dtype = dtype
        self.add(values)

    def __len__(self) -> int:
        return len(self.values)

    def add(self, values: Iterable[Any]) -> None:
        self.values += sorted(set(values).difference(self.values), key=_sort_key)
        self.index = {value: index for index, value in enumerate(self.values)}
        # order[i] is the core's index of the i-th label in sorted order.
        self.order = [self.index[value] for value in sorted(self.values, key=_sort_key)]

    def array(self) -> NDArray[Any]:
        """The labels in sorted order."""
        values = [self.values[index] for index in self.order]
        if self.dtype is not None and np.dtype(self.dtype).hasobject:
            return np.fromiter(values, object, len(values))
        return np.array(values, self.dtype)

    def describe(self) -> dict[str, Any]:
        """As JSON, in the core's order."""
        values, dtype = self.values, None if self.dtype is None else np.dtype(self.dtype)
        if dtype is not None and dtype.kind in "mM":
            values = np.array(values, dtype).astype(np.int64).tolist()
        elif dtype is not None and dtype.kind == "S":
            values = [value.decode("latin-1") for value in values]
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        for value in values:
            if not isinstance(value, str | int | float):
                raise TypeError(
                    f"a model file holds no code, so not the label {value!r}; use pickle instead"
                )
        return {"values": values, "dtype": None if dtype is None else dtype.str}

    @classmethod
    def from_description(cls, fields: dict[str, Any]) -> Labels:
        values, dtype = fields["values"], fields["dtype"] and np.dtype(fields["dtype"])
        if dtype is not None and dtype.kind in "mM":
            values = np.array(values, np.int64).astype(dtype).tolist()
        elif dtype is not None and dtype.kind == "S":
            values = [value.encode("latin-1") for value in values]
        labels = cls(dtype=dtype)
        labels.values = values
        labels.add(())
        return labels

    def encode(self, labels: NDArray[Any]) -> Floats | list[int]:
        if len(labels) > 64 and labels.dtype.kind in "biuf":
            known = self.array()
            if known.dtype.kind in "biuf":
                places = np.searchsorted(known, labels).clip(max=len(known) - 1)
                if np.array_equal(known[places], labels):
                    return np.array(self.order, np.float64).take(places)
        values = labels.tolist()
        try:
            return [self.index[value] for value in values]
        except KeyError as error:
            label = error.args[0]
            raise ValueError(
                f"row {values.index(label)}: the label {label!r} is not one of the classes "
                f"{list_names(self.array().tolist())}; give them all as classes= in the first call"
            ) from None


def _sort_key(label: Any) -> tuple[int, Any]:
    """Numbers, then strings, then anything else by how it prints."""
    if isinstance(label, int | float | np.number | np.bool_):
        return 0, label
    return (
        (1, label)
        if isinstance(label, str)
        else (2, label.hex() if isinstance(label, bytes) else str(label))
    )

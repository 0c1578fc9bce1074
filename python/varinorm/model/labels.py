"""Class labels of any type, and the indices that the core knows them by."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from varinorm.features.arrays import Floats


class Labels:
    """The core numbers classes as they arrive; users see them sorted, as in scikit-learn."""

    fixed = False  # the user has named them all

    def __init__(
        self, values: Iterable[Any] = (), dtype: DTypeLike | None = None, fixed: bool = False
    ) -> None:
        self.values, self.dtype, self.fixed = list(values), dtype, fixed
        self.index = {value: index for index, value in enumerate(self.values)}
        # order[i] is the core's index of the i-th label in sorted order.
        self.order = [self.index[value] for value in sorted(self.values, key=_sort_key)]

    @cached_property
    def in_order(self) -> bool:
        return self.order == list(range(len(self)))

    def __len__(self) -> int:
        return len(self.values)

    def with_values(self, values: Iterable[Any]) -> Labels:
        """The new ones among them come last."""
        new = sorted(set(values).difference(self.index), key=_sort_key)
        return Labels(self.values + new, self.dtype, self.fixed) if new else self

    def array(self) -> NDArray[Any]:
        """The labels in sorted order."""
        return self._array.copy()

    @cached_property
    def _array(self) -> NDArray[Any]:
        values = [self.values[index] for index in self.order]
        if self.dtype is not None and np.dtype(self.dtype).hasobject:
            return np.fromiter(values, object, len(values))
        return np.array(values, self.dtype)

    def describe(self, objects: list[Any] | None) -> dict[str, Any]:
        """As JSON, in the core's order."""
        values, dtype = self.values, None if self.dtype is None else np.dtype(self.dtype)
        if dtype is not None and dtype.kind in "mM":
            values = np.array(values, dtype).astype(np.int64).tolist()
        elif dtype is not None and dtype.kind == "S":
            values = [value.decode("latin-1") for value in values]
        return {
            "values": [described(value, objects) for value in values],
            "dtype": None if dtype is None else dtype.str,
            "fixed": self.fixed,
        }

    @classmethod
    def from_description(cls, fields: dict[str, Any], objects: Sequence[Any]) -> Labels:
        values = [from_described(value, objects) for value in fields["values"]]
        dtype = fields["dtype"] and np.dtype(fields["dtype"])
        if dtype is not None and dtype.kind in "mM":
            values = np.array(values, np.int64).astype(dtype).tolist()
        elif dtype is not None and dtype.kind == "S":
            values = [value.encode("latin-1") for value in values]
        return cls(values, dtype, bool(fields["fixed"]))

    def encode(self, labels: NDArray[Any]) -> Floats | list[int] | None:
        """Their indices, or None if any is unknown."""
        if len(labels) > 64 and labels.dtype.kind in "biuf":
            known = self.array()
            if known.dtype.kind in "biuf" and len(known):
                places = np.searchsorted(known, labels).clip(max=len(known) - 1)
                if not np.array_equal(known[places], labels):
                    return None
                return np.array(self.order, np.float64).take(places)
        try:
            return list(map(self.index.__getitem__, labels.tolist()))
        except KeyError:
            return None


def described(label: Any, objects: list[Any] | None) -> Any:
    """A label as JSON. A pickle keeps any but a plain one in `objects`, and gives its place."""
    if objects is not None and type(label) not in (str, int, float, bool):
        objects.append(label)
        return {"object": len(objects) - 1}
    plain = label.item() if isinstance(label, np.generic) else label
    if not isinstance(plain, str | int | float):
        raise TypeError(
            f"a model file holds no code, so not the label {label!r}; use pickle instead"
        )
    return plain


def from_described(value: Any, objects: Sequence[Any]) -> Any:
    return objects[value["object"]] if isinstance(value, dict) else value


def _sort_key(label: Any) -> tuple[int, Any]:
    """Numbers, then strings, then anything else by how it prints."""
    if isinstance(label, int | float | np.number | np.bool_):
        return 0, label
    return (
        (1, label)
        if isinstance(label, str)
        else (2, label.hex() if isinstance(label, bytes) else str(label))
    )

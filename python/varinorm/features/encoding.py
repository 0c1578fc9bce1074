"""The one interface between a user's columns and a model's features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from numpy.typing import NDArray

from varinorm.features.arrays import Column, Floats, Integers, SparseRows

if TYPE_CHECKING:
    from varinorm.features.columns import ColumnEncoding


class RawRows(Protocol):
    """Rows as a file holds them: named columns, and perhaps sparse entries."""

    @property
    def columns(self) -> Mapping[str, Column]: ...
    @property
    def sparse(self) -> SparseRows | None: ...
    def __len__(self) -> int: ...


@dataclass
class Encoding:
    """`width` is always the model's number of features."""

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        self.surprises: Counter[str] = Counter()  # what `read` met that was never learned

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What is too long to describe."""
        return {}

    @classmethod
    def from_description(cls, fields: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**fields)

    def observe(self, rows: RawRows) -> None:
        """Gives features to whatever is new in these rows."""
        raise NotImplementedError

    def read(self, rows: RawRows) -> Floats | SparseRows:
        raise NotImplementedError

    def feature_order(self) -> Integers | None:
        """For each feature, its place among the user's columns, if they are in another order."""
        return None

    def feature_names(self, width: int) -> list[str]:
        """In the order in which users see the coefficients."""
        raise NotImplementedError

    def input_names(self) -> list[Any] | None:
        """Of the user's columns, if they have names."""
        return None

    def table_columns(self) -> Sequence[ColumnEncoding]:
        """How each column of a table is read."""
        return ()

    def target_name(self) -> str | None:
        return None

    def shared_facts(self, width: int) -> dict[str, Any]:
        """What models must agree on to be merged."""
        return {"columns": self.input_names(), "number of features": width}

    def absorb(self, other: Encoding, width: int, other_width: int) -> tuple[int, Integers | None]:
        """For a merge. Gives the new width, and the places of the other's features if they move."""
        return width, None


@dataclass
class ArrayEncoding(Encoding):
    """Numeric columns that are the features as they stand."""

    names: list[Any] | None = None  # of the first data frame
    fills: list[float] | None = None  # for its columns, should a later one have empty cells
    kind: ClassVar[str] = "arrays"

    def feature_names(self, width: int) -> list[str]:
        return [str(name) for name in self.names or (f"x{i}" for i in range(width))]

    def input_names(self) -> list[Any] | None:
        return self.names

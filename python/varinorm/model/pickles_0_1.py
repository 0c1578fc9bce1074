"""The classes that 0.1.0's pickles know as those of `varinorm._model`."""

from typing import Any

from varinorm.features.encoding import ArrayEncoding
from varinorm.model import model, options
from varinorm.storage.format_1 import migrate_state


class Options:
    def __new__(cls, *fields: Any) -> Any:
        return options.Options(*fields)._replace(horizon=1)


class Model(model.Model):
    def __setstate__(self, old: dict[str, Any]) -> None:
        def migrated(state: dict[str, Any]) -> dict[str, Any]:
            classes = 0 if old["labels"] is None else max(2, len(old["labels"].values))
            return state and migrate_state(state, old["options"]._asdict(), features, classes)

        features, state = old["core"]
        encoding = old["encoding"] or ArrayEncoding(old["names"])
        super().__init__(old["options"], features, old["labels"], encoding)
        self.core.restore(migrated(state))
        self.notes, self.follower = old["notes"], migrated(old["follower"])

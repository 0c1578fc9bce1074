"""A pickle holds the bytes of a model file and the user's own objects, so it migrates as one."""

import io
from typing import Any

from varinorm.storage import files


def reduced(
    kind: str, header: files.Header, arrays: files.Arrays, **handed_back: Any
) -> tuple[Any, ...]:
    """What `__reduce__` returns."""
    stream = io.BytesIO()
    files.write_to(stream, kind, header, arrays)
    return unpickle, (stream.getvalue(), handed_back)


def unpickle(content: bytes, handed_back: dict[str, Any]) -> Any:
    """Every pickle names this function: it must never move or be renamed."""
    return files.restore(*files.read_from(io.BytesIO(content), "the pickle"), **handed_back)

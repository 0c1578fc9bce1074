"""Online learning with full-matrix preconditioning and nothing to tune."""

from importlib import import_module
from typing import Any

from varinorm import linalg
from varinorm._core import num_threads, set_num_threads
from varinorm._files import load
from varinorm.learner import Learner, LearnerState

__version__ = "0.1.0"

# Imported on first use: scikit-learn alone takes longer to import than most files take to fit.
_LAZY = {
    "OnlineClassifier": "varinorm.estimators",
    "OnlineRegressor": "varinorm.estimators",
    "merge": "varinorm.merging",
}

__all__ = ["Learner", "LearnerState", "linalg", "load", "num_threads", "set_num_threads"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'varinorm' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

"""Online learning with full-matrix preconditioning and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from varinorm import baselines, bounds, domains, linalg, norms, threads
from varinorm._core import num_threads, set_num_threads
from varinorm.domains import Ball, Box, ConvexSet, Domain, L1Ball, Polytope, Simplex
from varinorm.norms import Norm, PNorm
from varinorm.online.bettor import CoinBettor
from varinorm.online.learner import Learner, LearnerState
from varinorm.online.minimize import minimize
from varinorm.storage import pickles_0_1
from varinorm.storage.files import load

if TYPE_CHECKING:
    from varinorm.estimators import OnlineClassifier, OnlineRegressor
    from varinorm.merging import merge

pickles_0_1.register()
threads.register()

__version__ = "0.2.0"
__all__ = [
    "Ball",
    "Box",
    "CoinBettor",
    "ConvexSet",
    "Domain",
    "L1Ball",
    "Learner",
    "LearnerState",
    "Norm",
    "OnlineClassifier",
    "OnlineRegressor",
    "PNorm",
    "Polytope",
    "Simplex",
    "baselines",
    "bounds",
    "domains",
    "linalg",
    "load",
    "merge",
    "minimize",
    "norms",
    "num_threads",
    "set_num_threads",
]

# Imported on first use: scikit-learn alone takes longer to import than most files take to fit.
_LAZY = {
    "OnlineClassifier": "varinorm.estimators",
    "OnlineRegressor": "varinorm.estimators",
    "merge": "varinorm.merging",
}

if not TYPE_CHECKING:  # a type checker would take any name for an attribute

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'varinorm' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

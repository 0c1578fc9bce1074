"""Norms beyond the named ones: p-norms, and norms written in Python."""

from varinorm.online.norms import Norm, PNorm, State, check

__all__ = ["Norm", "PNorm", "State", "check"]

PNorm.__module__ = __name__  # so that pickles and files know it by its public name

"""Convex sets that hold a learner's points or a model's coefficients."""

from varinorm.online.domains import Ball, Box, ConvexSet, Domain, L1Ball, Polytope, Simplex

__all__ = ["Ball", "Box", "ConvexSet", "Domain", "L1Ball", "Polytope", "Simplex"]

for _name in __all__:  # so that pickles and files know them by their public names
    globals()[_name].__module__ = __name__

"""Whether rows are sorted by their target, which is an accident of storage and not drift."""

import math

import numpy as np

from varinorm.features.arrays import Floats

FEWEST_SORTED_ROWS = 20  # fewer can be in order by chance
LEAST_SURPRISE = math.log(1e9)


def is_sorted(targets: Floats) -> bool:
    """Whether the targets only rise, only fall, or come in a few long runs of one value each."""
    if len(targets) < FEWEST_SORTED_ROWS:
        return False
    rises = int(np.count_nonzero(targets[1:] > targets[:-1]))
    falls = int(np.count_nonzero(targets[1:] < targets[:-1]))
    if not (rises and falls):
        return True
    if rises + falls > len(targets) / 2:
        return False
    shares = np.unique(targets, return_counts=True)[1] / len(targets)
    changes_by_chance = len(targets) * float(1 - shares @ shares)
    return rises + falls <= max(len(shares) - 1, changes_by_chance / 100)


def is_sorted_beyond_chance(targets: Floats) -> bool:
    """A batch of one class, or with a rare one at its end, is sorted only by chance."""
    if not is_sorted(targets):
        return False
    counts = np.unique(targets, return_counts=True)[1]
    tied = sum(map(math.lgamma, (counts[counts > 1] + 1).tolist()))
    return math.lgamma(len(targets) + 1) - tied > LEAST_SURPRISE

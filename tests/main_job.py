"""What a user does first, run against an installed package: learn, save, load, predict."""

import importlib.metadata
import platform

import numpy as np
from sklearn.datasets import load_breast_cancer

import varinorm as vn

X, y = load_breast_cancer(return_X_y=True)
vn.OnlineClassifier().fit(X[:400], y[:400]).save("model.npz")
accuracy = vn.load("model.npz").score(X[400:], y[400:])
assert accuracy > 0.93

gradients = np.random.default_rng(0).normal(0.2, 1, size=(300, 40))
for norm in ("full", "adagrad"):
    learner, u = vn.Learner(40, norm, vn.Ball(1)), np.full(40, -(40**-0.5))
    assert learner.run(gradients).sum() < 0
    assert learner.regret(u) <= learner.regret_bound(u)

files = {path.name for path in importlib.metadata.files("varinorm")}
assert {"py.typed", "_learners.pyi", "COPYING.MPL2", "LICENSE"} <= files
print(f"Python {platform.python_version()}, NumPy {np.__version__}, level {vn._core.level}: ok")

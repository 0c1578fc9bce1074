"""The paper's learner, with its sets and norms."""

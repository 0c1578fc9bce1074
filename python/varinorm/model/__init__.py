"""A linear model with its labels and features: what every interface feeds."""

"""From the columns of a file or data frame to the numbers that a model learns. Needs only NumPy."""

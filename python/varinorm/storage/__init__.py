"""The model file, pickles, and the migration of what earlier releases saved."""

"""Meta-features of a dataset and of each candidate subset."""

"""The sentences and tables of an answer."""

"""Export of a source's columns."""

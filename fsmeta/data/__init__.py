"""Datasets, training sets, and their construction from sources and arrays."""

lazy from fsmeta.data.sources import read_frame

__all__ = ["read_frame"]

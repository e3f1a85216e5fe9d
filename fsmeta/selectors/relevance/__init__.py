"""All-relevant selection with false discovery rate control."""

from fsmeta.selectors.relevance.discovery import RelevanceResult, RelevantSelector, find_relevant_columns

__all__ = ["RelevanceResult", "RelevantSelector", "find_relevant_columns"]

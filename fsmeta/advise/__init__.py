"""Recommendations for one dataset: forecast each candidate's gain, verify a shortlist, and decide."""

lazy from fsmeta.advise.auto_selector import AutoSelector
lazy from fsmeta.advise.recommendation import Recommendation
lazy from fsmeta.advise.recommender import recommend
lazy from fsmeta.advise.schema import Advice

__all__ = ["Advice", "AutoSelector", "Recommendation", "recommend"]

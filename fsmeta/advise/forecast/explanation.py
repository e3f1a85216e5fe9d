"""A textual explanation of a forecast."""

import numpy as np

from fsmeta.advise.forecast.verification import CandidateVerifier
from fsmeta.advise.models import RequestedModel
from fsmeta.meta.features.extractor import MetaFeatures

MAX_LANDMARKERS = 2

_LANDMARKER_TITLES = {
    "bayes": "naive Bayes",
    "neighbours": "five nearest neighbors",
    "kernel": "a kernel classifier",
    "tree": "a decision tree",
    "linear": "a linear model",
    "resampled": "decision trees on subsamples",
    "forest": "a small forest",
    "boosting": "boosted trees",
}


def explain_forecast(
    model: RequestedModel, meta_features: MetaFeatures, index: int, verifier: CandidateVerifier | None
) -> list[str]:
    """Describe the evidence on the candidate at `index`. A negative `index` means that no candidate drops columns."""
    assert model.predictor
    if index < 0:
        return ["No selector found a smaller column subset."]
    predictor, features, reasons = model.predictor, meta_features.candidate_features, []
    if index < len(predictor.candidates):  # Later candidates have no landmarkers.
        subset = f"{features['count'][0, index]:,.0f} columns by {predictor.candidates[index].selector}"
        influence = predictor.compute_influence(meta_features, index)
        names = sorted(predictor.landmarkers, key=lambda name: -influence[name])[:MAX_LANDMARKERS]
        changes = [
            f"{100 * features[f'{name}_gain'][0, index]:+z.1f} points for {_LANDMARKER_TITLES[name]}" for name in names
        ]
        reasons.append(f"With fast proxy models, {subset} scored {' and '.join(changes)}.")
    if verifier and index in verifier.shortlist:
        gains = np.ma.masked_invalid([fold[0, list(verifier.shortlist).index(index)] for fold in verifier.fold_gains])
        if gains.count():
            reasons.append(f"With {model.name} itself it won {(gains > 0).sum()} of {gains.count()} folds.")
    if not model.is_known:
        reasons.append(f"The forecast for {predictor.name} was used as the prior.")
    return reasons

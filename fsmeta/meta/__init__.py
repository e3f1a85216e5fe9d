"""Meta-learning from benchmark results: meta-features, landmarkers, the meta-dataset and the meta-model."""

"""The goals of selection. The command line reads them at start-up, so this module has no imports."""

GOALS = ("score", "compact", "relevant")
DEFAULT_TOLERANCE = 0.005  # The loss in AUC or R² that the compact goal accepts.

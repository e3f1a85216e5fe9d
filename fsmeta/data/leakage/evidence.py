"""The evidence that one column may leak the target."""

from typing import Literal, NamedTuple


class Evidence(NamedTuple):
    reason: str
    is_likely: bool  # Whether a strong but valid predictor would hardly give it.
    # A marker sets classes apart, as a valid column can too; a copy repeats the target's values.
    kind: Literal["copy", "one-sided marker", "separating marker", "missingness"] = "copy"

"""The recorded outcome of a fit or job that did not complete."""

from typing import NamedTuple


class Failure(NamedTuple):
    status: str  # error, timeout, memory, crash or unsupported
    reason: str

    @classmethod
    def from_exception(cls, error: BaseException) -> Failure:
        message = " ".join(str(error).split())[:500]
        return cls("memory" if isinstance(error, MemoryError) else "error", f"{type(error).__name__}: {message}")

    def to_row(self) -> dict[str, str]:
        """The values by their column names in scores.parquet."""
        return {"status": self.status, "reason": self.reason}

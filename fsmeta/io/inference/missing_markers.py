"""The markers of `--missing`. One that is a number matches by value: -200 also matches -200.0 and -200,0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fsmeta.io.inference.notation import parse_numbers


class MissingMarkers:
    """Matches cells against `markers`, and records in `matched` each marker that occurs."""

    def __init__(self, markers: Sequence[str]) -> None:
        self.markers, self.matched = tuple(markers), set[str]()
        point, comma = (_parse_strings(self.markers, mark) for mark in ".,")
        # A marker is parsed with the decimal mark of the column, or else with the other one.
        self._values = {".": np.where(np.isnan(point), comma, point), ",": np.where(np.isnan(comma), point, comma)}

    def record_text(self, text: pa.Array) -> None:
        """Record the markers that equal a cell of `text` verbatim."""
        if self.markers:
            cells = pc.utf8_trim_whitespace(text).fill_null("")
            self.matched.update(marker for marker in self.markers if pc.equal(cells, marker).true_count)

    def match_numbers(self, numbers: np.ndarray, mark: str = ".") -> np.ndarray:
        """Mask the `numbers` that equal a marker. Floats are compared in their own precision."""
        mask = np.zeros(numbers.shape, dtype=bool)
        for marker, value in zip(self.markers, self._values[mark].tolist(), strict=True):
            with np.errstate(over="ignore"):
                is_equal = numbers == value  # A Python float takes the dtype of a float array.
            if is_equal.any():
                self.matched.add(marker)
                mask |= is_equal
        return mask

    def find_spellings(self, text: pa.Array, mark: str = ".") -> list[str]:
        """Return the markers, and the strings in `text` that equal one by value."""
        if np.isnan(self._values[mark]).all():
            return list(self.markers)
        strings = pc.unique(text).drop_null()
        # A zero-padded code such as 099 is not the number 99.
        strings = strings.filter(pc.invert(pc.match_substring_regex(strings, r"^\s*0\d"))).to_pylist()
        numbers, other_numbers = (_parse_strings(strings, each) for each in (mark, "," if mark == "." else "."))
        mask = self.match_numbers(np.where(np.isnan(numbers), other_numbers, numbers), mark)
        return [*self.markers, *np.array(strings, dtype=object)[mask]]

    def mask_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return a frame of stored column types with each matching cell set to missing."""
        if not self.markers:
            return frame
        mask, dtypes = np.zeros(frame.shape, dtype=bool), frame.dtypes.tolist()
        for dtype in set(dtypes):
            indices = [index for index, other in enumerate(dtypes) if other == dtype]
            if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
                mask[:, indices] = self.match_numbers(frame.iloc[:, indices].to_numpy())
            elif dtype.kind != "b":
                for index in indices:
                    text = pa.array(frame.iloc[:, index].astype("str"), pa.string())
                    self.record_text(text)
                    spellings = pa.array(self.find_spellings(text), pa.string())
                    mask[:, index] = pc.is_in(text, spellings).to_numpy(zero_copy_only=False)
        return frame.mask(mask)


def _parse_strings(strings: Sequence[str], mark: str) -> np.ndarray:
    return parse_numbers(pa.array(strings, pa.string()), mark, ())[0] if strings else np.empty(0)

"""The sections of a study that a results directory depends on: dataset preparation, splits and storage."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, TypeAdapter, model_validator

from fsmeta.data.plain_features import EncodingName
from fsmeta.exceptions import make_unknown_name_error
from fsmeta.io.options import ReadOptions

_READ_KEYS = [field.name for field in fields(ReadOptions)]
_LIST_KEYS = [field.name for field in fields(ReadOptions) if field.default == ()]

CopyCount = Annotated[float, Field(ge=0, le=1000)]  # Noise columns for each original column.


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        """Reject unknown keys with suggestions, and move the read options under `read`."""
        if not isinstance(values, Mapping):
            return values
        read_keys = _READ_KEYS if "read" in cls.model_fields else []
        for key in values:
            if key not in cls.model_fields and key not in read_keys:
                raise make_unknown_name_error("key", key, [*cls.model_fields, *read_keys])
        if read := {key: values[key] for key in read_keys if key in values}:
            lists = {key: [read[key]] for key in _LIST_KEYS if isinstance(read.get(key), str)}
            checked = TypeAdapter(ReadOptions).validate_python(read | lists)
            other_values = {key: value for key, value in values.items() if key not in read}
            return other_values | {"read": {key: getattr(checked, key) for key in read}}
        return values


class PreparationOptions(Section):
    """How a source is read, reduced and padded with noise."""

    read: dict[str, Any] = {}  # The remaining options are applied in this order.
    drop_incomplete: bool = False
    categories_as_integers: bool = False
    largest_against_rest: bool = False
    log_target: bool = False
    max_classes: int | None = Field(default=None, ge=2)
    max_rows: int | None = Field(default=None, ge=4)
    max_columns: PositiveInt | None = None
    shuffled_copies: CopyCount = 0
    redundant_copies: CopyCount = 0
    correlated_copies: CopyCount = 0
    encoding_method: EncodingName = "robust"


class DatasetEntry(PreparationOptions):
    source: str
    name: str | None = None
    family: str | None = None
    relevant: list[str] = []  # The ground truth. Columns in neither list are irrelevant.
    redundant: list[str] = []


class SplitOptions(Section):
    folds: int = Field(default=5, ge=2)
    repeats: PositiveInt = 1
    own: bool = True


class StorageOptions(Section):
    columns: bool = True
    predictions: bool = False
    decimals: int | None = Field(default=None, ge=2, le=15)

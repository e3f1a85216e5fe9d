"""The output types that a saved selection carries, so that all files of one table are written with one schema."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

OUTPUT_TYPES = {"integer": pa.int64(), "float": pa.float64(), "boolean": pa.bool_(), "text": pa.string()}


def get_type_name(arrow_type: pa.DataType) -> str | None:
    """Return the key of `OUTPUT_TYPES` that covers `arrow_type`, if there is one."""
    if pa.types.is_dictionary(arrow_type):
        return get_type_name(arrow_type.value_type)
    if pa.types.is_integer(arrow_type):
        return "integer"
    if pa.types.is_floating(arrow_type):
        return "float"
    if pa.types.is_boolean(arrow_type):
        return "boolean"
    return "text" if arrow_type in (pa.string(), pa.large_string(), pa.string_view()) else None


def cast_losslessly(array: pa.Array, type_name: str | None) -> pa.Array:
    """Cast `array` to the output type `type_name` if every value can be restored, and else return it unchanged."""
    if type_name is None or get_type_name(array.type) in (type_name, None):
        return array
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        plain = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
        converted = plain.cast(OUTPUT_TYPES[type_name])
        if pc.all(pc.equal(converted.cast(plain.type), plain), min_count=0).as_py():
            return converted
    return array

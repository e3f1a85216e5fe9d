"""LLVM intrinsics that numba does not expose. All are target-independent."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 64

intrinsic: Any = extending.intrinsic  # Its declared type expects callers to pass the typing context.


@intrinsic
def count_bits(typing_context: Any, word: Any) -> Any:
    """Count the set bits of `word`."""
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic(prefer_literal=True)
def allocate_stack_zeros(typing_context: Any, dtype: Any, size: Any) -> Any:
    """Allocate `size` zeroed values on the stack, for `carray`. They are unaliased, so they may stay in registers."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.get_data_type(dtype.dtype)
        lanes = cgutils.alloca_once(builder, number, size=size.literal_value)
        n_bytes = size.literal_value * context.get_abi_sizeof(number)
        cgutils.memset(builder, lanes, context.get_constant(types.intp, n_bytes), 0)
        return lanes

    return types.CPointer(dtype.dtype)(dtype, size), generate_code


@intrinsic
def compute_fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a * b + c, fused where the target supports it."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.get_data_type(a)
        fused = builder.module.declare_intrinsic("llvm.fmuladd", [number], ir.FunctionType(number, [number] * 3))
        return builder.call(fused, arguments)

    return a(a, a, a), generate_code


@intrinsic
def compute_equality_mask(typing_context: Any, codes: Any, start: Any, code: Any) -> Any:
    """Return a 64-bit mask of the bytes in `codes[start : start + 64]` that equal `code`."""
    return _make_byte_comparison(codes, "==")


@intrinsic
def compute_less_than_mask(typing_context: Any, codes: Any, start: Any, code: Any) -> Any:
    """Return a 64-bit mask of the bytes in `codes[start : start + 64]` that are less than `code`."""
    return _make_byte_comparison(codes, "<")


def _make_byte_comparison(codes: Any, operator: str) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        first = builder.gep(context.make_array(codes)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        single = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), 64)(None))
        return builder.bitcast(builder.icmp_unsigned(operator, loaded, repeated), ir.IntType(64))

    return types.uint64(codes, types.intp, types.uint8), generate_code

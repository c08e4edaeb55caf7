"""What the networks' compiled loops share. They keep rows side by side, as lanes of SIMD."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from gafcast.models.runtime.arrays import Floats
from gafcast.models.runtime.compiled import compiled, vectorised

LANES = 32  # float32 values, or two AVX-512 registers
BLOCK = 8  # rows of a product; their sums stay in half of those registers

_LOG2_E = np.float32(np.log2(np.e))
_MOST = np.float32(60)  # powers of 2; two of them multiply to neither infinity nor a slow subnormal
_SERIES = tuple(np.float32(np.log(2) ** n / np.prod(np.arange(1, n + 1))) for n in range(7))


@vectorised
def exp(value: Any, factor: Any) -> Any:
    """exp(value * factor) to float32's precision, within 2^±60. libm's would prevent SIMD."""
    power = min(max(value * (np.float32(factor) * _LOG2_E), -_MOST), _MOST)
    whole = np.rint(power)
    part, series = power - whole, _SERIES[6]
    for n in range(5, -1, -1):
        series = series * part + _SERIES[n]
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@compiled
def multiply(weights: Floats, lanes: Floats, product: Floats) -> None:
    """Contiguous float32 [whole blocks, n] times [n, LANES]. Every lane is summed in one order."""
    for row in range(0, len(weights), BLOCK):
        _multiply_block(weights, lanes, product, row)


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_block(typing: Any, weights: Any, lanes: Any, product: Any, row: Any) -> Any:
    """In LLVM's vectors, since numba cannot keep sums in registers across an outer loop.

    At these sizes MKL, oneDNN and OpenBLAS took over twice as long.
    """
    vector = ir.VectorType(ir.FloatType(), LANES)
    first_lane = ir.VectorType(ir.IntType(32), LANES)(None)

    def write(context: Any, code: Any, signature: Any, given: Any) -> None:
        arrays = [context.make_array(signature.args[n])(context, code, given[n]) for n in range(3)]
        zero = given[3].type(0)
        rows = [code.add(given[3], zero.type(n)) for n in range(BLOCK)]

        def address(array: int, *index: Any) -> Any:
            kind = signature.args[array]
            return cgutils.get_item_pointer(context, code, kind, arrays[array], index)

        def whole_row(array: int, index: Any) -> Any:
            return code.bitcast(address(array, index, zero), vector.as_pointer())

        sums = [cgutils.alloca_once_value(code, vector(None)) for _ in rows]
        with cgutils.for_range(code, code.extract_value(arrays[1].shape, 0)) as loop:
            values = code.load(whole_row(1, loop.index), align=4)
            for index, total in zip(rows, sums, strict=True):
                weight = code.load(address(0, index, loop.index))
                weight = code.insert_element(vector(None), weight, zero)
                weight = code.shuffle_vector(weight, weight, first_lane)
                term = code.fmul(weight, values, flags=["contract"])
                code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        for index, total in zip(rows, sums, strict=True):
            code.store(code.load(total), whole_row(2, index), align=4)

    return numba.void(weights, lanes, product, numba.intp), write

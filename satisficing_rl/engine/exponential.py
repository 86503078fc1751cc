"""The exponential of a whole vector at once."""

import math
from typing import Any

from llvmlite import ir

from satisficing_rl.engine.vectors import Vector, intrinsic

# Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
_ROUNDER = 2.0**52 + 1023
# ln 2 in two parts, the first so short that its multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10


@intrinsic
def exp(typing: Any, values: Vector) -> Any:
    """e to each value, to a relative 10⁻¹⁴. Values are first held between −700 and 700.

    The C library would take one value at a time. Here x = k ln 2 + r, so eˣ = 2ᵏ eʳ, and eʳ comes
    from its Taylor series.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, add, times = arguments[0], builder.fadd, builder.fmul
        floats, words = x.type, ir.VectorType(ir.IntType(64), values.width)
        x = builder.select(builder.fcmp_ordered(">", x, floats(-700.0)), x, floats(-700.0))
        x = builder.select(builder.fcmp_ordered("<", x, floats(700.0)), x, floats(700.0))
        shifted = add(times(x, floats(1 / math.log(2))), floats(_ROUNDER))
        k = add(shifted, floats(-_ROUNDER))
        r = add(add(x, times(k, floats(-_LN2_HEAD))), times(k, floats(-_LN2_TAIL)))
        terms = [floats(1 / math.factorial(power)) for power in range(14)]
        while len(terms) > 1:  # Estrin's scheme, whose products do not wait on each other.
            pairs = [
                add(low, times(high, r)) for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, r = pairs + terms[2 * len(pairs) :], times(r, r)
        two_to_k = builder.shl(builder.bitcast(shifted, words), words(52))
        return times(terms[0], builder.bitcast(two_to_k, floats))

    return values(values), emit

"""A small neural network, trained with Adam in compiled code.

It has two hidden layers of rectified units. The last input, and the last unit of each layer, is
always 1, and so supplies the biases.

The matrix products do without BLAS, whose rounding depends on its number of threads. Each entry is
summed in one fixed order, so neither does it depend on the other rows of a batch.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable

from satisficing_rl.agents.archive import Part
from satisficing_rl.engine.compiler import entry_point, kernel
from satisficing_rl.engine.vectors import intrinsic

WIDTH = 64
"""The units in a hidden layer. A row of so many floats is worked on as one vector."""

_ROW = ir.VectorType(ir.FloatType(), WIDTH)
_LANES = ir.VectorType(ir.IntType(32), WIDTH)


@intrinsic
def _multiply_pair(_: Any, left: Any, right: Any, product: Any, first: Any, second: Any) -> Any:
    """Write two rows of a product. Their sums stay in registers, as a Numba loop's would not."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, rows, zero = signature.args, arguments[3:], cgutils.intp_t(0)
        arrays = [context.make_array(kinds[at])(context, builder, arguments[at]) for at in range(3)]

        def entry(at: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[at], arrays[at], indices)

        def whole_row(at: int, row: Any) -> Any:
            return builder.bitcast(entry(at, row, zero), _ROW.as_pointer())

        sums = [cgutils.alloca_once_value(builder, _ROW(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
            added = builder.load(whole_row(1, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                number = builder.load(entry(0, row, loop.index))
                lane = builder.insert_element(_ROW(None), number, zero)
                factor = builder.shuffle_vector(lane, lane, _LANES(None))
                term = builder.fmul(factor, added, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), whole_row(2, row), align=4)

    return types.void(left, right, product, types.intp, types.intp), generate


@kernel
def multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """left @ right, where `right` and `product` have contiguous rows of `WIDTH` float32."""
    for row in range(0, len(left), 2):
        _multiply_pair(left, right, product, row, min(row + 1, len(left) - 1))


@register_jitable(fastmath={"reassoc", "contract"}, _nrt=False)
def multiply_transposed(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """left @ right.T, where both have rows of `WIDTH`, and `right` has few."""
    for row in range(len(left)):
        for column in range(len(right)):
            total = np.float32(0)
            for at in range(WIDTH):
                total += left[row, at] * right[column, at]
            product[row, column] = total


BATCH = WIDTH
AVERAGING = 0.05
"""How far the averaged weights, which make every prediction, follow each update."""
WEIGHTS, MOMENTUM, VARIANCE, AVERAGED = range(4)

Array = np.ndarray


@kernel
def layers(weights: Array, n_inputs: int) -> tuple[Array, Array, Array]:
    """The three matrices in a flat array. The last has a row for each output."""
    rows = weights.reshape((len(weights) // WIDTH, WIDTH))
    return rows[:n_inputs], rows[n_inputs : n_inputs + WIDTH], rows[n_inputs + WIDTH :]


@kernel
def rectify(units: Array) -> None:
    for row in range(len(units)):
        for unit in range(WIDTH):
            units[row, unit] = max(units[row, unit], np.float32(0))
        units[row, WIDTH - 1] = 1


@kernel
def pass_back(errors: Array, units: Array) -> None:
    """Keep the errors of the active units."""
    for row in range(len(units)):
        for unit in range(WIDTH):
            errors[row, unit] = errors[row, unit] if units[row, unit] > 0 else np.float32(0)
        errors[row, WIDTH - 1] = 0


def _forward(weights: Array, inputs: Array, outputs: Array, scratch: Array) -> None:
    first, second, last = layers(weights, inputs.shape[1])
    for start in range(0, len(inputs), BATCH):
        rows = inputs[start : start + BATCH]
        lower, upper = scratch[0][: len(rows)], scratch[1][: len(rows)]
        multiply(rows, first, lower)
        rectify(lower)
        multiply(lower, second, upper)
        rectify(upper)
        multiply_transposed(upper, last, outputs[start : start + BATCH])


forward = entry_point(_forward, ())


def _descend(state: Array, inputs: Array, errors: Array, scratch: Array, step: Any) -> None:
    """Backpropagate the errors of the batch that `forward` has left in `scratch`, and update."""
    gradient, count, rate, decay = step
    weights, momentum, variance, averaged = state[0], state[1], state[2], state[3]
    _, second, last = layers(weights, inputs.shape[1])
    by_first, by_second, by_last = layers(gradient, inputs.shape[1])
    lower, upper, lower_errors, upper_errors = scratch[0], scratch[1], scratch[2], scratch[3]
    multiply(errors.T, upper, by_last)
    multiply(errors, last, upper_errors)
    pass_back(upper_errors, upper)
    multiply(lower.T, upper_errors, by_second)
    transposed = upper  # Its units are no longer needed.
    for row in range(WIDTH):
        for unit in range(WIDTH):
            transposed[row, unit] = second[unit, row]
    multiply(upper_errors, transposed, lower_errors)
    pass_back(lower_errors, lower)
    multiply(inputs.T, lower_errors, by_first)

    single = np.float32
    size = single(rate * math.sqrt(1 - 0.99**count) / (1 - 0.9**count))
    kept = single(1 - rate * decay)
    for at in range(len(weights)):
        slope = gradient[at] + single(1e-12)  # Keeps dead units clear of slow subnormal numbers.
        momentum[at] += single(0.1) * (slope - momentum[at])
        variance[at] += single(0.01) * (slope * slope - variance[at])
        move = size * momentum[at] / (np.sqrt(variance[at]) + single(1e-4))
        weights[at] = kept * weights[at] - move
        averaged[at] += single(AVERAGING) * (weights[at] - averaged[at])


descend = entry_point(_descend, ())


def trainer(to_errors: Callable[..., None]) -> Callable[..., None]:
    """Compile training on a loss. `to_errors(outputs, targets)` turns a row into its gradient."""

    def train(
        state: Array, inputs: Array, targets: Array, outputs: Array, scratch: Array, step: Any
    ) -> None:
        gradient, count, rate, decay = step
        for start in range(0, len(inputs) - BATCH + 1, BATCH):
            rows, count = inputs[start : start + BATCH], count + 1
            forward(state[WEIGHTS], rows, outputs, scratch)
            for row in range(BATCH):
                to_errors(outputs[row], targets[start + row])
            descend(state, rows, outputs, scratch, (gradient, count, rate, decay))

    return entry_point(train, [to_errors])


def outputs_of(weights: Array, inputs: Array) -> Array:
    n_outputs = len(weights) // WIDTH - WIDTH - inputs.shape[1]
    outputs = np.empty((len(inputs), n_outputs), np.float32)
    forward(weights, inputs, outputs, np.empty((2, BATCH, WIDTH), np.float32))
    return outputs


class Network(Part):
    """The weights, Adam's two moments, and the running average of the weights."""

    saved = ("state", "updates")

    def __init__(self, n_inputs: int, n_outputs: int, random: np.random.Generator) -> None:
        spreads = [math.sqrt(2 / n_inputs), math.sqrt(2 / WIDTH), 0.01]
        spread = np.repeat(spreads, np.multiply([n_inputs, WIDTH, n_outputs], WIDTH))
        self.n_outputs, self.updates = n_outputs, 0
        self.state = np.zeros((4, len(spread)), np.float32)
        self.state[[WEIGHTS, AVERAGED]] = random.normal(0, spread)

    @property
    def weights(self) -> Array:
        return self.state[AVERAGED]

    def fit(
        self, train: Callable[..., None], inputs: Array, targets: Array, rate: float, decay: float
    ) -> None:
        """One update for each `BATCH` rows, by a function that `trainer` made."""
        outputs = np.empty((BATCH, self.n_outputs), np.float32)
        scratch = np.empty((4, BATCH, WIDTH), np.float32)
        step = np.empty_like(self.weights), float(self.updates), rate, decay
        train(self.state, inputs, targets, outputs, scratch, step)
        self.updates += len(inputs) // BATCH

    def transform_output(self, output: int, factor: float, shift: float) -> None:
        """Make one output `factor` times what it was, plus `shift`."""
        row = self.state.reshape(4, -1, WIDTH)[::AVERAGED, output - self.n_outputs]
        row *= factor
        row[:, -1] += shift

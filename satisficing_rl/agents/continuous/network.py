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
from numba.extending import register_jitable

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.settings import BATCH
from satisficing_rl.engine.compiler import cgutils, entry_point, kernel
from satisficing_rl.engine.vectors import intrinsic

LANES = 64
"""So many units of a layer are worked on as one vector. No layer is narrower."""

_ROW = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


@intrinsic
def _multiply_pair(_: Any, left: Any, right: Any, product: Any, corner: Any) -> Any:
    """Write `LANES` columns of two rows. The sums stay in registers, unlike a Numba loop's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, zero = signature.args, cgutils.intp_t(0)
        *rows, column = cgutils.unpack_tuple(builder, arguments[3])
        arrays = [context.make_array(kinds[at])(context, builder, arguments[at]) for at in range(3)]

        def entry(at: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[at], arrays[at], indices)

        def whole_row(at: int, row: Any) -> Any:
            return builder.bitcast(entry(at, row, column), _ROW.as_pointer())

        sums = [cgutils.alloca_once_value(builder, _ROW(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
            added = builder.load(whole_row(1, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                number = builder.load(entry(0, row, loop.index))
                lane = builder.insert_element(_ROW(None), number, zero)
                factor = builder.shuffle_vector(lane, lane, _INDICES(None))
                term = builder.fmul(factor, added, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), whole_row(2, row), align=4)

    return types.void(left, right, product, corner), generate


@kernel
def multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """left @ right, where `right` and `product` have contiguous rows of float32."""
    width = right.shape[1]
    for row in range(0, len(left), 2):
        for column in range(0, width, LANES):  # The last pair of rows, or of blocks, may overlap.
            corner = row, min(row + 1, len(left) - 1), min(column, width - LANES)
            _multiply_pair(left, right, product, corner)


@register_jitable(fastmath={"reassoc", "contract"}, _nrt=False)
def multiply_transposed(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """left @ right.T, where `right` has few rows."""
    for row in range(len(left)):
        for column in range(len(right)):
            total = np.float32(0)
            for at in range(right.shape[1]):
                total += left[row, at] * right[column, at]
            product[row, column] = total


WEIGHTS, MOMENTUM, VARIANCE, AVERAGED = range(4)

Array = np.ndarray


@kernel
def layers(weights: Array, n_inputs: int) -> tuple[Array, Array, Array]:
    """The three matrices, which are stacked. The last has a row for each output."""
    last = n_inputs + weights.shape[1]
    return weights[:n_inputs], weights[n_inputs:last], weights[last:]


@kernel
def rectify(units: Array) -> None:
    for row in range(len(units)):
        for unit in range(units.shape[1]):
            units[row, unit] = max(units[row, unit], np.float32(0))
        units[row, -1] = 1


@kernel
def pass_back(errors: Array, units: Array) -> None:
    """Keep the errors of the active units."""
    for row in range(len(units)):
        for unit in range(units.shape[1]):
            errors[row, unit] = errors[row, unit] if units[row, unit] > 0 else np.float32(0)
        errors[row, -1] = 0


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
    gradient, transposed, count, rate, decay = step
    _, second, last = layers(state[WEIGHTS], inputs.shape[1])
    by_first, by_second, by_last = layers(gradient, inputs.shape[1])
    lower, upper, lower_errors, upper_errors = scratch[0], scratch[1], scratch[2], scratch[3]
    multiply(errors.T, upper, by_last)
    multiply(errors, last, upper_errors)
    pass_back(upper_errors, upper)
    multiply(lower.T, upper_errors, by_second)
    for row in range(len(second)):
        for unit in range(len(second)):
            transposed[row, unit] = second[unit, row]
    multiply(upper_errors, transposed, lower_errors)
    pass_back(lower_errors, lower)
    multiply(inputs.T, lower_errors, by_first)

    single, flat, slopes = np.float32, state.reshape(4, -1), gradient.reshape(-1)
    weights, momentum, variance, averaged = flat[0], flat[1], flat[2], flat[3]
    size = single(rate * math.sqrt(1 - 0.99**count) / (1 - 0.9**count))
    kept = single(1 - rate * decay)
    for at in range(len(weights)):
        slope = slopes[at] + single(1e-12)  # Keeps dead units clear of slow subnormal numbers.
        momentum[at] += single(0.1) * (slope - momentum[at])
        variance[at] += single(0.01) * (slope * slope - variance[at])
        move = size * momentum[at] / (np.sqrt(variance[at]) + single(1e-4))
        weights[at] = kept * weights[at] - move
        averaged[at] += single(settings.AVERAGING) * (weights[at] - averaged[at])


descend = entry_point(_descend, ())


def trainer(to_errors: Callable[..., None]) -> Callable[..., None]:
    """Compile training on a loss. `to_errors(outputs, targets)` turns a row into its gradient."""

    def train(
        state: Array, inputs: Array, targets: Array, outputs: Array, scratch: Array, step: Any
    ) -> None:
        gradient, transposed, count, rate, decay = step
        for start in range(0, len(inputs) - BATCH + 1, BATCH):
            rows, count = inputs[start : start + BATCH], count + 1
            forward(state[WEIGHTS], rows, outputs, scratch)
            for row in range(BATCH):
                to_errors(outputs[row], targets[start + row])
            descend(state, rows, outputs, scratch, (gradient, transposed, count, rate, decay))

    return entry_point(train, [to_errors])


def outputs_of(weights: Array, inputs: Array) -> Array:
    rows, width = weights.shape
    outputs = np.empty((len(inputs), rows - width - inputs.shape[1]), np.float32)
    forward(weights, inputs, outputs, np.empty((2, BATCH, width), np.float32))
    return outputs


class Network:
    """The weights, Adam's two moments, and their running average. `loss` is the latest batch's."""

    def __init__(
        self, n_inputs: int, n_outputs: int, width: int, random: np.random.Generator
    ) -> None:
        spreads = [math.sqrt(2 / n_inputs), math.sqrt(2 / width), 0.01]
        spread = np.repeat(spreads, [n_inputs, width, n_outputs])[:, None]
        self._n_outputs, self.updates, self.loss = n_outputs, 0, 0.0
        self.state = np.zeros((4, len(spread), width), np.float32)
        self.state[[WEIGHTS, AVERAGED]] = random.normal(0, spread, self.weights.shape)

    @property
    def weights(self) -> Array:
        return self.state[AVERAGED]

    def fit(
        self, train: Callable[..., None], inputs: Array, targets: Array, rate: float, decay: float
    ) -> None:
        """One update for each `BATCH` rows, by a function that `trainer` made."""
        width, errors = self.weights.shape[1], np.empty((BATCH, self._n_outputs), np.float32)
        space = np.empty_like(self.weights), np.empty((width, width), np.float32)
        scratch = np.empty((4, BATCH, width), np.float32)
        step = *space, float(self.updates), rate, decay
        train(self.state, inputs, targets, errors, scratch, step)
        self.loss = float(np.square(errors).mean())
        self.updates += len(inputs) // BATCH

    def transform_output(self, output: int, factor: float, shift: float) -> None:
        """Make one output `factor` times what it was, plus `shift`."""
        row = self.state[::AVERAGED, output - self._n_outputs]
        row *= factor
        row[:, -1] += shift

"""Quick draws from the gamma distribution, for agents that make many in every step."""

import math

import numpy as np

from satisficing_rl.engine.compiler import kernel
from satisficing_rl.engine.streams import Stream, next_word, uniform

TAIL = 3.6541528853610088
"""Where the tail begins, if 256 layers of equal area are to cover the normal curve."""


def _layer_widths() -> np.ndarray:
    height = math.exp(-(TAIL**2) / 2)
    area = TAIL * height + math.sqrt(math.pi / 2) * math.erfc(TAIL / math.sqrt(2))
    widths = [area / height, TAIL]
    while len(widths) < 256:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


WIDTHS = _layer_widths()


@kernel
def ziggurat_normal(stream: Stream) -> float:
    """A standard normal draw, which seldom needs a logarithm (Marsaglia and Tsang, 2000).

    With Box–Muller, the normal draw would take most of a gamma draw's time.
    """
    while True:
        word = np.int64(next_word(stream))
        layer = word & 255
        wide, narrow = WIDTHS[layer], WIDTHS[layer + 1]
        x = word * 2.0**-63 * wide
        if abs(x) < narrow:
            return x
        while layer == 0:
            beyond = -math.log(1.0 - uniform(stream)) / TAIL
            if -2.0 * math.log(1.0 - uniform(stream)) > beyond * beyond:
                return math.copysign(TAIL + beyond, x)
        floor, ceiling = math.exp(-wide * wide / 2), math.exp(-narrow * narrow / 2)
        if floor + uniform(stream) * (ceiling - floor) < math.exp(-x * x / 2):
            return x


@kernel
def gamma_draw(shape: float, stream: Stream) -> float:
    """A draw from Gamma(shape), for a shape of at least 1 (Marsaglia and Tsang, 2000)."""
    centre = (shape if shape > 1.0 else 1.0) - 1 / 3  # The loop ends even if a table holds NaN.
    spread = 1.0 / math.sqrt(9.0 * centre)
    while True:
        x, u = ziggurat_normal(stream), uniform(stream)
        root = 1.0 + spread * x
        cube = root**3
        # The first test implies the second, by the series of the logarithm, and is far quicker.
        if (1.0 - u) * 108.0 * centre * min(root, 1.0) > x**4 or (
            cube > 0.0 and math.log(u) < x * x / 2 + centre * (1.0 - cube + math.log(cube))
        ):
            return centre * cube

"""Random streams, and draws from them. A stream is one word of SplitMix64 (Steele et al., 2014)."""

import math
import secrets
from typing import Any, TypeAlias

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine.compiler import kernel

Stream: TypeAlias = np.ndarray
"""One uint64 in an array, advanced in place by each draw."""

INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@kernel
def scramble(word: Any) -> Any:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def next_word(stream: Stream) -> Any:
    stream[0] += INCREMENT
    return scramble(stream[0])


@kernel
def uniform(stream: Stream) -> float:
    """A draw from [0, 1)."""
    return np.int64(next_word(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def below(count: int, stream: Stream) -> Any:
    """A whole number from 0 to `count` − 1, for a count under 2³²."""
    return np.int64(((next_word(stream) >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


@kernel
def normal(stream: Stream) -> float:
    """A standard normal draw, by the Box–Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(2.0 * math.pi * uniform(stream))


def next_words(streams: np.ndarray) -> np.ndarray:
    """One draw from each stream of an array, from Python."""
    streams += INCREMENT
    return scramble(streams)[..., 0]


def checked_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one."""
    return secrets.randbits(64) if seed is None else checks.whole_number("seed", seed, 0, 2**64 - 1)


def seed_streams(structs: np.ndarray, seeds: Any) -> None:
    """Start every stream of each struct from that struct's seed."""
    source = scramble(np.array(seeds, np.uint64, ndmin=1)[..., None] + INCREMENT)
    for name in ("stream", "world_stream", "predict_stream"):
        if name in (structs.dtype.names or ()):
            structs[name][..., 0] = next_words(source)


def evaluation_seeds(streams: np.ndarray) -> np.ndarray:
    """Streams that follow from these, for an evaluation that must not advance them."""
    return scramble(~streams)


def overlap(stream: np.ndarray, others: np.ndarray) -> bool:
    """Whether any of `others` is within 2³² draws of `stream`, and so would repeat its numbers."""
    draws = (others - stream) * np.uint64(pow(int(INCREMENT), -1, 2**64))
    return bool((np.minimum(draws, -draws) < 2**32).any())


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

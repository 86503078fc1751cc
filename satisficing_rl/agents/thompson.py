"""Thompson sampling for bandits, with Beta posteriors (Agrawal and Goyal, 2012)."""

import math

import numpy as np

from satisficing_rl.agents.base import Agent
from satisficing_rl.engine import Parameter, Rule, Table, kernel, uniform
from satisficing_rl.engine.compiler import Record, Records
from satisficing_rl.engine.streams import Stream, next_word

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

    A step takes two for each arm, and with Box–Muller they would be most of its time.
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


@kernel
def choose(agent: Record, table: Records, state: int) -> int:
    """argmax θ(a), where θ(a) ~ Beta(1 + S(a), 1 + F(a))."""
    row, best, top = table[state], 0, -math.inf
    for arm in range(len(row.q)):
        good = gamma_draw(1.0 + row.successes[arm], agent.stream)
        theta = good / (good + gamma_draw(1.0 + row.failures[arm], agent.stream))
        if theta > top:
            best, top = arm, theta
    return best


@kernel
def update(
    agent: Record,
    table: Records,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    terminated: bool,
) -> None:
    """S(a) += 1 with probability (r − low) / (high − low), and otherwise F(a) += 1."""
    if not agent.low <= reward <= agent.high:
        raise ValueError("Thompson sampling got a reward outside its range. Set its low and high")
    row = table[state]
    success = reward == agent.high or (
        reward > agent.low and uniform(agent.stream) * (agent.high - agent.low) < reward - agent.low
    )
    row.successes[action] += success
    row.failures[action] += not success
    chance = (1.0 + row.successes[action]) / (2.0 + row.successes[action] + row.failures[action])
    row.q[action] = agent.low + chance * (agent.high - agent.low)


class ThompsonSampling(Agent):
    """Thompson sampling, a bandit agent: it pulls each arm as often as it believes it is best.

    It treats each state as a bandit of its own, and ignores later rewards.

    Attributes:
        low: The least possible reward.
        high: The greatest possible reward.
        successes: S(a).
        failures: F(a).
        q: The posterior mean of the arm's reward.
    """

    name = "thompson"
    rule = Rule(choose, update)

    low = Parameter(0.0)
    high = Parameter(1.0)
    successes = Table(0.0, 0)
    failures = Table(0.0, 0)
    q = Table()

    def prepare(self) -> None:
        if self.low >= self.high:
            raise ValueError(f"low must be less than high, but they are {self.low} and {self.high}")
        self.q = (self.low + self.high) / 2

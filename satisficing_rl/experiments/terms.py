"""The terms of a comparison. They import nothing heavy, since the command's help shows them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What every agent of a comparison gets.

    Args:
        steps: Environment steps in each run.
        runs: Runs of each agent.
        seed: Seeds every run.
        size: Members in a group of tabular satisficers, which share the steps.
        target: The mean return to reach. The default is the environment's `reward_threshold` or
            1% short of its best return, whichever is known and lower.
        bins: Bins in each dimension of a `Box` observation, for tabular agents.
    """

    steps: int = 50_000
    runs: int = 6
    seed: int = 0
    size: int = 4
    target: float | None = None
    bins: int | None = None

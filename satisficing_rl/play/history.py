"""What a call to `learn` gives back, and the log that it is written in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from satisficing_rl import checks

VISITS, ELAPSED, ARM_MEAN, ACTION = "visits", "elapsed", "arm_mean", "action"
"""What can be recorded besides the members' own numbers."""

_FIRST_ROOM = 64


@dataclass(eq=False, slots=True)
class History:
    """What happened in one call to `learn`.

    The arrays have the shape (episode,) for an agent and (member, episode) for a group, where one
    body has one row. `history["e_g"]` is a value that `learn` was asked to `record`, read after
    each episode and before the exchange. It is NaN for a member without that value.
    `history["visits"]` has a count for each state.

    Attributes:
        returns: Each episode's undiscounted return.
        lengths: Each episode's steps.
        evaluations: The greedy policy's mean return at each evaluation.
        evaluated_at: How many episodes had been played at each evaluation.
        run: In an experiment, the number of the run. Otherwise None.
    """

    returns: np.ndarray
    lengths: np.ndarray
    traced: tuple[str, ...]
    traces: np.ndarray
    evaluations: np.ndarray
    evaluated_at: np.ndarray
    visits: np.ndarray | None = None
    run: int | None = None

    def __getitem__(self, name: str) -> np.ndarray:
        if name == VISITS and self.visits is not None:
            return self.visits.copy()
        trace = self.traces[self.traced.index(checks.one_of("recorded value", name, self.traced))]
        return np.where(np.isinf(trace), np.nan, trace)  # An infinity stands for "none yet".


class Log:
    """The arrays that runs write in, by (run, row, episode). They grow if the end is not known.

    Args:
        shape: The runs, the bodies that act, and the members, counting those who join later.
        record: The numbers to trace, and perhaps `VISITS`, which needs `n_states`.
        gaps: Whether some members are absent at times, so that their entries must start empty.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        episodes: int | None,
        record: Sequence[str] = (),
        n_states: int = 0,
        gaps: bool = False,
    ) -> None:
        self.shape, self.gaps, self.played = shape, gaps, 0
        self.counts_visits = n_states > 0
        self.traced = tuple(name for name in record if not (n_states and name == VISITS))
        self.returns, self.lengths, self.traces = self._arrays(
            _FIRST_ROOM if episodes is None else episodes
        )
        self.visits = np.zeros((*shape[:2], n_states), np.int64)
        self.steps_left = np.zeros(0, np.int64)
        self.evaluations, self.evaluated_at = np.empty((shape[0], shape[2], 0)), np.empty(0, int)
        self.evaluated = 0
        self.run: int | None = None
        """The number of the first run, in an experiment."""

    @property
    def room(self) -> int:
        return self.returns.shape[-1]

    def grow(self) -> None:
        before = self.returns, self.lengths, self.traces
        self.returns, self.lengths, self.traces = after = self._arrays(2 * self.room)
        for old, new in zip(before, after, strict=True):
            new[..., : self.played] = old

    def add_evaluation(self, means: np.ndarray) -> None:
        if self.evaluated == len(self.evaluated_at):
            more = (0, self.evaluated + 1)
            self.evaluations = np.pad(self.evaluations, [(0, 0), (0, 0), more])
            self.evaluated_at = np.pad(self.evaluated_at, more)
        self.evaluations[..., self.evaluated] = means
        self.evaluated_at[self.evaluated] = self.played
        self.evaluated += 1

    def add_time(self, first: int, seconds: float) -> None:
        """Share out the time that the episodes from `first` on took, by their steps."""
        clock = self.traces[self.traced.index(ELAPSED), 0]
        steps = self.lengths[0, :, first : self.played].sum(axis=0).cumsum()
        before = clock[0, first - 1] if first else 0.0
        clock[:, first : self.played] = before + seconds * steps / max(steps[-1], 1)

    def history(self, runs: int | slice = 0, rows: int | slice = slice(None)) -> History:
        """All that has been played, as views."""
        played, evaluated = self.played, self.evaluated
        return History(
            self.returns[runs, rows, :played],
            self.lengths[runs, rows, :played],
            self.traced,
            self.traces[:, runs, rows, :played],
            self.evaluations[runs, rows, :evaluated],
            self.evaluated_at[:evaluated],
            self.visits[runs, rows] if self.counts_visits else None,
            self.run,
        )

    def _arrays(self, episodes: int) -> tuple[np.ndarray, ...]:
        runs, bodies, members = self.shape
        most = checks.MAX_ENTRIES // (runs * (2 * bodies + len(self.traced) * members))
        shape = runs, bodies, checks.whole_number("episodes", episodes, 0, most)
        returns, lengths = np.empty(shape), np.empty(shape, np.int32)
        traces = np.empty((len(self.traced), runs, members, episodes))
        if self.gaps or ACTION in self.traced:
            returns[...], lengths[...], traces[...] = np.nan, 0, np.nan
        return returns, lengths, traces

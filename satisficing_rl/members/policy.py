"""Another library's model, called for one greedy episode as its own tools would call it."""

from collections.abc import Collection
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from satisficing_rl.envs.reader import joined

_RECORDERS = ("VecMonitor", "VecVideoRecorder")


class Policy:
    """Gives `predict` its masks, its recurrent state, and the wrappers that it learnt through.

    Copies of those `VecEnv` wrappers stand on this object, which shows them each observation.

    Args:
        takes: The names of the parameters of `predict`.
        vec_env: The model's own environment, which may be anything.
        space: The observations that it will be given, if they are known.
    """

    def __init__(self, predict: Any, takes: Collection[str], vec_env: Any, space: Any) -> None:
        self._predict, self._takes, self._state, self._is_start = predict, takes, None, True
        self._outer: Any = self
        wrappers = []
        while hasattr(vec_env, "venv"):
            wrappers.append(vec_env)
            vec_env = vec_env.venv
        is_shaped = bool(wrappers) and space == wrappers[0].observation_space
        wrappers = [each for each in wrappers if type(each).__name__ not in _RECORDERS]
        # The usual case keeps no state, and is ten times as quick without a copy.
        is_usual = [type(each).__name__ for each in wrappers] == ["VecNormalize"]
        self._normalize = wrappers.pop().normalize_obs if is_usual else None
        for each in reversed(wrappers):
            if not is_shaped or space == each.venv.observation_space:  # Or it is done already.
                self._wrap(each)

    def act(self, observation: Any, mask: Any) -> Any:
        if self._normalize:
            observation = self._normalize(observation)
        elif self._outer is not self:
            # The wrappers keep a row for each of the model's copies, so all are shown the same.
            rows: Any = create_empty_array(self._space, self._copies)
            self._seen = concatenate(self._space, [observation] * self._copies, rows)
            rows = self._outer.reset() if self._is_start else self._outer.step_wait()[0]
            observation = {k: rows[k][:1] for k in rows} if isinstance(rows, dict) else rows[:1]
        known = {"state": self._state, "episode_start": np.array([self._is_start])}
        if mask is not None:
            known |= {"mask": mask, "action_mask": mask, "action_masks": joined(mask)}
        given = {name: value for name, value in known.items() if name in self._takes}
        action, self._state = self._predict(observation, deterministic=True, **given)
        self._is_start = False
        if self._outer is not self:
            self._outer.step_async(np.repeat(action, self._copies, axis=0))
            action = self._action
        return action.item() if getattr(action, "ndim", None) == 0 else action

    def reset(self) -> Any:
        return self._seen

    def step_async(self, actions: Any) -> None:
        self._action = actions[0]

    def step_wait(self) -> tuple[Any, ...]:
        none = np.zeros(self._copies, np.float32)
        return self._seen, none, none > 0, [{}] * self._copies

    def _wrap(self, wrapper: Any) -> None:
        if self._outer is self:
            self._space, self._copies = wrapper.venv.observation_space, wrapper.num_envs
        stand_ins = {id(wrapper.venv): self._outer, id(wrapper.class_attributes): {}}
        self._outer = object.__new__(type(wrapper))
        # As `VecNormalize` has it, no statistic is to move.
        vars(self._outer).update(deepcopy(vars(wrapper), stand_ins), training=False)

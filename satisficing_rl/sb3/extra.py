"""What to tell a user who lacks the optional dependency."""

from importlib.util import find_spec


def require_extra() -> None:
    if find_spec("stable_baselines3") is None:
        raise ImportError(
            "This needs Stable-Baselines3, from the extra satisficing-rl[sb3]. In a clone of "
            'satisficing-rl, run: pip install ".[sb3]"'
        )

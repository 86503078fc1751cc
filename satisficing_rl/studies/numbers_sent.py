"""What each kind of message buys, against the numbers that it costs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from satisficing_rl.analysis import style
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean
from satisficing_rl.studies.study import Claim, Study, less_regret
from satisficing_rl.studies.sweeps import regret_axis

MESSAGES = {
    "none": "no sharing",
    "record": "records",
    "state-aspiration": "state aspirations",
    "q-values": "Q-values",
    "experience": "experience",
}


def _model_free(alpha: float, decays: dict[str, int]) -> dict[str, dict[str, Any]]:
    """For each exchange, the agent that is made for it. ε-greedy's decay is tuned for each."""
    return {
        "record": {"agent": "grc", "params": {"alpha": alpha}},
        "state-aspiration": {"agent": "rs", "params": {"alpha": alpha}},
    } | {
        exchange: {
            "agent": "q-learning",
            "params": {"alpha": alpha, "epsilon_decay_episodes": decay},
        }
        for exchange, decay in decays.items()
    }


LEARNERS = {
    "Model-free, α = 0.1": _model_free(0.1, {"none": 700, "q-values": 300, "experience": 400}),
    "Model-free, α = 1": _model_free(1.0, {"none": 200, "q-values": 100, "experience": 100}),
    "Satisficer": {
        exchange: {"agent": "satisficer"} for exchange in MESSAGES if exchange != "state-aspiration"
    },
}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 1000,
    "runs": 200,
    "summaries_only": True,
    "record": ["numbers_sent"],
    "conditions": {
        f"{kind}, {MESSAGES[exchange]}": {
            **member,
            "size": 4,
            "exchange": exchange,
            "sweep": {} if exchange == "none" else {"exchange_params.every": [1, 10, 100]},
        }
        for kind, members in LEARNERS.items()
        for exchange, member in members.items()
    },
}


def judge(results: Results) -> Iterator[Claim]:
    for kind, members in LEARNERS.items():
        records = results.summary(f"{kind}, records").sel(every=1)
        for exchange in (each for each in MESSAGES if each in members and each != "record"):
            message = MESSAGES[exchange]
            other, cost = results.summary(f"{kind}, {message}"), ""
            if exchange != "none":
                other = other.sel(every=1)
                ratio = (other["numbers_sent_mean"] / records["numbers_sent_mean"]).item()
                cost = f"for {ratio:,.0f} times the numbers"
            text = f"{kind}: records give less regret than {message}."
            yield less_regret(text, records["regret"], other["regret"], cost)


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "numbers-sent", panels=3) as axes:
        for ax, (kind, members) in zip(axes, LEARNERS.items(), strict=True):
            for position, (exchange, message) in enumerate(MESSAGES.items(), -1):
                if exchange not in members:
                    continue
                summary = results.summary(f"{kind}, {message}")
                regret = estimate_mean(summary["regret"])
                if exchange == "none":
                    ax.axhline(regret.value, color=style.GREY, linestyle="--", label=message)
                    continue
                sent, look = summary["numbers_sent_mean"] / 4, style.line_style(position)
                ax.plot(
                    sent,
                    regret.value,
                    marker=style.marker(position),
                    markersize=4.5,
                    label=message,
                    **look,
                )
                ax.vlines(sent, regret.low, regret.high, color=look["color"], linewidth=1.2)
            ax.set(title=kind.replace("Model-free, ", ""), xscale="log", xlabel="Numbers sent")
        for ax in axes[1:]:
            ax.sharey(axes[0])
        regret_axis(axes[0])
        axes[0].autoscale()
        style.legend(axes[0])
    yield Picture(
        "numbers-sent",
        "Regret by the numbers that a member sends, meeting every 100, 10 or 1 episodes.",
    )


STUDY = Study(
    "numbers-sent",
    "What is one shared number worth, against sharing everything?",
    EXPERIMENT,
    draw,
    judge,
)

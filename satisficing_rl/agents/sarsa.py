"""SARSA with ε-greedy exploration (Sutton and Barto, section 6.4)."""

from satisficing_rl.agents.q_learning import (
    QLearning,
    epsilon_greedy,
    exploration_rate,
    greedy_but_for,
)
from satisficing_rl.engine import Rule, Step, Struct, Structs, Variable, kernel, last_state

NOTHING = -1


@kernel
def learn_previous_step(agent: Struct, table: Structs, next_q: float) -> None:
    """Q(s,a) += α (r + γ Q(s′,a′) − Q(s,a)), for the step that was waiting for a′."""
    q = table[agent.previous_state].q
    error = agent.previous_reward + agent.gamma * next_q - q[agent.previous_action]
    q[agent.previous_action] += agent.alpha * error
    agent.waiting_in = NOTHING


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """This step's action is the previous step's a′. On termination Q(s′,a′) is 0."""
    if agent.waiting_in == step.state:
        learn_previous_step(agent, table, table[step.state].q[step.action])
    agent.previous_state, agent.previous_action = step.state, step.action
    agent.previous_reward, agent.waiting_in = step.reward, step.next_state
    if step.terminated:
        learn_previous_step(agent, table, 0.0)


@kernel
def end_episode(agent: Struct, table: Structs) -> None:
    """After truncation, a′ is the action that it would have taken."""
    if agent.waiting_in != NOTHING:
        action = greedy_but_for(exploration_rate(agent), agent, table, agent.waiting_in)
        learn_previous_step(agent, table, table[agent.waiting_in].q[action])


class SARSA(QLearning):
    """SARSA: it learns the value of the ε-greedy policy that it follows.

    It takes the parameters of `QLearning`. A step is learned once the next action is observed.
    """

    name = "sarsa"
    rule = Rule(epsilon_greedy, update, end_episode)

    previous_state = Variable(0, 0, last_state, dtype=int)
    previous_action = Variable(0, 0, lambda agent: agent.n_actions - 1, dtype=int)
    previous_reward = Variable(0.0)
    waiting_in = Variable(NOTHING, NOTHING, last_state, dtype=int)

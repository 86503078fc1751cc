"""Drive one GRC agent from your own Gymnasium loop."""

import gymnasium as gym

import satisficing_rl as srl

env = gym.make("SuboptimaWorld-v0")
agent = srl.GRC(env, aspiration=7.5, seed=0)

for _ in range(600):
    (observation, _), ended = env.reset(), False
    while not ended:
        action = agent.act(observation)
        after, reward, terminated, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, after, terminated, truncated)
        observation, ended = after, terminated or truncated

print(f"Its record is {agent.e_g:.2f}, against an aspiration of {agent.aspiration}")

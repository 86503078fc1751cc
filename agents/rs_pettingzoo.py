"""Drive a group of RS agents, which share their aspirations, from your own PettingZoo loop."""

import pettingzoo

import satisficing_rl as srl

env = pettingzoo.make("parallel", "SuboptimaWorld-v0", n_agents=4)
members = {name: srl.RS(env, seed=seed) for seed, name in enumerate(env.possible_agents)}
group = srl.Group(members, srl.ShareStateAspiration())

for _ in range(1000):
    observations, _ = env.reset()
    while env.agents:
        actions = group.act(observations)
        after, rewards, terminations, truncations, _ = env.step(actions)
        group.observe(observations, actions, rewards, after, terminations, truncations)
        observations = after

for name, member in members.items():
    print(f"{name} earns {member.e_g:.2f}")

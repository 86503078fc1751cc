"""A hierarchy of meta-γ agents loses its top member, gains a newcomer, and repairs itself."""

import gymnasium as gym

import satisficing_rl as srl

env = gym.make("WindyGridworld-v0")
group = srl.Group([srl.MetaGamma(env, seed=seed) for seed in range(4)], srl.Hierarchy())


def learn_and_report(stage):
    steps = group.learn(episodes=1000).lengths[0, -100:].mean()
    print(f"{stage}: {steps:.1f} steps, with discount factors {group.gammas.round(2)}")


learn_and_report("Four members")
group.remove("top")
learn_and_report("Without the top one")
group.add(srl.MetaGamma(env, seed=4))
learn_and_report("With a newcomer")

"""Four Satisficers find the best goal under noise, sharing one number an episode."""

import gymnasium as gym

import satisficing_rl as srl

env = gym.make("SuboptimaWorld-v0", reward_noise=1)
group = srl.Group([srl.Satisficer(env, seed=seed) for seed in range(4)], srl.ShareRecord())
group.learn(episodes=300)

for member in group.members:
    print(
        f"searched in {member.searches:.0f} episodes, expects {member.expected_return:.2f} "
        f"± {member.standard_error:.2f}, and aspires to {member.aspiration:.2f}"
    )

"""The one driver, which plays every agent, group and experiment, and its kinds of run."""

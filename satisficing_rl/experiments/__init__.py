"""From an experiment file to stored results, statistics and figures."""

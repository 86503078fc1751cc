site_name: satisficing-rl
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
nav:
  - index.md
  - tutorial.md
  - choosing.md
  - Guides:
      - guides/training.md
      - guides/other-environments.md
      - guides/groups.md
      - guides/graphs.md
      - guides/games.md
      - guides/experiments.md
      - guides/statistics.md
      - guides/clusters.md
      - guides/own-world.md
      - guides/own-agent.md
      - guides/own-exchange.md
      - guides/sb3.md
      - guides/compare.md
  - Algorithms:
      - algorithms/satisficer.md
      - algorithms/continuous-satisficer.md
      - algorithms/aspiring.md
      - algorithms/rs-grc.md
      - algorithms/sharing.md
      - algorithms/actor-critic.md
      - algorithms/hierarchy.md
      - algorithms/q-learning.md
      - algorithms/baselines.md
      - algorithms/bandits.md
  - Environments:
      - environments/suboptima-world.md
      - environments/windy-gridworld.md
      - environments/grid-world.md
      - environments/exploration.md
      - environments/bernoulli-bandit.md
      - environments/views.md
  - Reproductions:
      - reproductions/social-satisficing.md
      - reproductions/social-discount.md
  - Studies:
      - studies/sharing.md
      - studies/recovery.md
      - studies/networks.md
      - studies/continuous-goals.md
      - studies/bandit.md
  - Results:
      - results/satisficer.md
      - results/continuous-satisficer.md
      - results/aspiring.md
      - results/groups.md
      - results/compare.md
      - results/bandit-figures.md
      - benchmarks.md
  - Reference:
      - reference/experiment-files.md
      - reference/results.md
      - reference/saved-agents.md
      - reference/limits.md
      - api.md
      - architecture.md
  - Appendices:
      - appendix/satisficer-rule.md

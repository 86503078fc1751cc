"""Every constant that `ContinuousSatisficer` was tuned by. Counts of rows are of observations."""

MAX_NUMBERS, MAX_ACTIONS = 128, 64
EPSILON = 0.1  # The share of random actions in a prediction that is not deterministic.

# Searching
SEARCH_SHARE = 0.25  # The largest share of the steps, once rewards have differed.
SHORT_PACE = 10.0  # While it falls short of an aspiration, the share is at most this / √episodes.
IDLE_PACE = 3.0  # The same with no aspiration, or with only its own record.
BLIND_TRIAL_EVERY = 10  # Until rewards differ, one in so many episodes is no search.
LEG, LEGS = 250, 4  # In a long search the explorer acts for one leg, and the critic for the rest.
DITHER_CHANCE, LONGEST_DITHER = 0.1, 8  # How often an action is random, and for how many steps.
EXPLORER_GAMMA, EXPLORER_TRACE = 0.93, 0.8

# The memory
CAPACITY = 100_000  # The oldest rows make way.
FEWEST_KEPT = 1000  # The rows that are learned from even if they are not in the later half.
FARTHEST = 6.0  # Observations are clipped to this many standard deviations.

# Training
BATCH, ROUND = 64, 16  # The rows in one update, and each network's updates in one round.
EAGER_STEPS, SLOWEST = 8000, 0.25  # One update a step for so long, then fewer, down to this many.
AVERAGING = 0.05  # How far the weights that make every prediction follow each update.
STEADYING = 0.05  # How far the weights of new policies follow the critic's in each round.

# The critics
CRITIC_RATE, CRITIC_DECAY = 3e-3, 0.005
REPLAY_DECAY = 0.25  # With real steps alone, each is seen so often that its noise would be learned.
MAX_GAMMA, TRACE, ADVANTAGE_TRACE = 0.999, 0.85, 0.6
REAL_CORRECTION = 0.5  # c on real steps, where the actions that were not taken are poorly known.
REAL_STRETCHES = 2  # The real batches that join the imagined ones. The explorer gets twice that.
VALUE_WEIGHT = 2.0
SHRINKAGE = 0.02  # Pulls advantages to 0, so that an untried action is taken for an average one.

# The model, and imagining
MODEL_RATE, MODEL_DECAY = 2e-3, 0.01
OUTLIER = 0.3  # An error of more standard deviations, as in a collision, pulls no harder.
ERRORS = 128  # The errors that are measured in each round, to serve as imagined noise.
WALL_DEPTH, WALL_SHARE = 0.1, 0.015  # A wall has this share of the rows within this depth of it.
MARGIN = 0.25  # How many standard deviations beyond all that it has seen the model is believed.
HORIZON = 16  # The rows in each imagined stretch.
RANDOM_SHARE = 0.2  # The share of imagined actions that are random, so that they can be compared.
CARRY_ON = 0.6  # The chance that a stretch goes on from the last round, to meet distant dangers.

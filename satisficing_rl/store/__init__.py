"""The folder that an experiment is stored in.

experiment.json     the manifest, which says what the folder holds
CONDITION.nc        a finished condition
chunks/             finished parts of the others
"""

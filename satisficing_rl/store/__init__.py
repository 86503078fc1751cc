"""The folder that an experiment is stored in.

experiment.json         the manifest, which says what the folder holds
experiment.inputs.json  hashes of the code and the files that made it
CONDITION.nc            a finished condition
chunks/                 finished parts of the others
"""

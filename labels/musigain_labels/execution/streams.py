"""Every stream of random numbers, so that no two uses of one seed draw the same values.

Stored models depend on these numbers. Give a new use a new number, and never change an old one.
"""

# Mixed into the job's seed. Sampled labels use the bare seed.
PROBE_STREAM = 1
SPLIT_STREAM = 2  # training, validation and test
ORDER_STREAM = 3  # of the examples in a pass
SAMPLE_STREAM = 4  # a step's key, which the streams below divide further
EXAMPLES_STREAM = 5  # a step's unlabelled seeds and negative pairs
UNLINKED_STREAM = 6  # held-out pairs without a link
# This shares its number, but not its values: a count of draws is always mixed in after it.
PAIRED_STREAM = 6  # the sources that compare two nights
AUDIT_STREAM = 7  # the labels that a model is audited against

# Mixed into a step's key. Numbers from 0 up draw the edges.
DROP_EDGE_STREAM = -1
DROPOUT_STREAM = -2  # less the layer
FEATURE_STREAM = -1000
TOP_M_STREAM = -2000  # less the layer

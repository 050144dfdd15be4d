"""Every stream of random numbers, so that no two uses of one seed draw the same values.

Stored models depend on these numbers. Give a new use a new number, and never change an old one.
"""

from musigain_labels.execution.hashing import derive_key

# Mixed into the job's seed. Sampled labels use the bare seed.
PROBE_STREAM = 1
SPLIT_STREAM = 2  # training, validation and test
ORDER_STREAM = 3  # of the examples in a pass
SAMPLE_STREAM = 4  # a step's key, which the streams below divide further
EXAMPLES_STREAM = 5  # a step's unlabelled seeds and negative pairs
UNLINKED_STREAM = 6  # held-out pairs without a link
AUDIT_STREAM = 7  # the labels that a model is audited against
REMOTENESS_STREAM = 8  # the sources that decide which end of a pair counts it
CLOSENESS_STREAM = 9
PAIRED_STREAM = 10  # the sources that compare two nights
TRUTH_STREAM = 11  # the labels that a run is judged against

# Mixed into a step's key. Numbers from 0 up draw the edges.
DROP_EDGE_STREAM = -1
DROPOUT_STREAM = -2  # less the layer
FEATURE_STREAM = -1000
TOP_M_STREAM = -2000  # less the layer


def seed_of(seed: int, *stream: int) -> int:
    """A seed for one stream, which fits a signed integer."""
    return int(derive_key(seed, *stream) >> 1)

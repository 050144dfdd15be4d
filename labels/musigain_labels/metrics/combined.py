"""The combined label (§3.3)."""

from collections.abc import Mapping

import numpy as np

from musigain_labels.execution.jit import Array
from musigain_labels.ranks import percentile
from musigain_labels.result import Labels


def combined_labels(
    parts: Mapping[str, Labels], weights: Mapping[str, float], groups: Array
) -> Labels:
    """The weighted mean of the parts' percentile ranks within each group of nodes."""
    label = np.average(
        [percentile(part.label, groups) for part in parts.values()],
        weights=[weights[name] for name in parts],
        axis=0,
    )
    # A rank depends on every other node, so one inexact label leaves all errors unknown.
    is_exact = all((part.stderr == 0).all() for part in parts.values())
    return Labels(
        label,
        np.full(len(label), 0 if is_exact else np.nan),
        " ".join(part.summary for part in parts.values()),
        {name: part.label for name, part in parts.items()},
    )

"""Convert a model's logits to the units of its labels."""

from dataclasses import dataclass, replace

import numpy as np

from musigain.features.probes import label_log_loss
from musigain_labels.execution.jit import Array
from musigain_labels.ranks import top_size

KNOTS = 64


@dataclass(frozen=True)
class Calibration:
    """The rising curve that matches the quantiles of logits to those of labels."""

    logits: list[float]
    values: list[float]
    # For efficiency, the values are log losses, which suit any graph size, and the curve goes on
    # past its knots at this slope.
    slope: float | None
    error: float = 0.0  # an estimate's typical error among the top tenth, in label units

    @classmethod
    def fit(cls, logits: Array, labels: Array, slope: float | None, nodes: int) -> "Calibration":
        values = label_log_loss(labels, nodes) if slope else labels
        # Knots crowd towards the top, where labels spread most.
        levels = np.append(1 - np.geomspace(1, 1 / len(labels), KNOTS), 1)
        knots, first = np.unique(np.quantile(logits.astype(np.float64), levels), return_index=True)
        curve = cls(knots.tolist(), np.quantile(values, levels)[first].tolist(), slope)
        top = np.argsort(-logits)[: top_size(len(labels), 0.1)]
        misses = np.abs(curve.estimate(logits[top], nodes) - labels[top])
        return replace(curve, error=float(np.quantile(misses, 0.68)))

    def estimate(self, logits: Array, nodes: int) -> Array:
        """Without a slope, estimates stay within the labels that were seen."""
        values = np.interp(logits, self.logits, self.values)
        if self.slope is None:
            return values
        values += self.slope * (logits - np.clip(logits, self.logits[0], self.logits[-1]))
        values = np.minimum(values, np.log(nodes - 1))  # no removal takes more than everything
        return np.maximum(np.exp(values) * nodes - 1, 0) / (nodes * (nodes - 1))

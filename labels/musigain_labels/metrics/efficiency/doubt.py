"""How sure the order of some estimates is."""

import numpy as np
from scipy.special import ndtr

from musigain_labels.execution.jit import Array
from musigain_labels.ranks import TIE


class Ranking:
    """Estimates and their standard errors, the largest first."""

    def __init__(self, nodes: Array, value: Array, error: Array) -> None:
        self.nodes = nodes[np.argsort(-value[nodes], kind="stable")]
        self._value, self._error = value[self.nodes], error[self.nodes]

    def margins(self, top: int) -> Array:
        """In standard errors, how far each node is from the nearest on the other side of the `top`."""
        if top >= len(self.nodes):
            return np.full(len(self.nodes), np.inf)
        return self._apart(slice(None), np.where(np.arange(len(self.nodes)) < top, top, top - 1))

    def misplaced(self, top: int) -> float:
        """How many of the `top` are expected not to belong there."""
        return float(min(top, ndtr(-self.margins(top)).sum() / 2))

    def near(self, top: int, errors: float) -> Array:
        """The nodes within so many standard errors of crossing, and the two that they would cross."""
        is_near = self.margins(top) < errors
        is_near[top - 1 : top + 1] = is_near.any()
        return self.nodes[is_near]

    def unordered(self, top: int, errors: float) -> Array:
        """Those of the `top` that are within so many standard errors of another."""
        leaders = np.arange(min(top, len(self.nodes)))
        return self.nodes[leaders[(self._apart(leaders[:, None], leaders) < errors).any(axis=1)]]

    def _apart(self, one: Array | slice, other: Array) -> Array:
        """Infinite for estimates that tie, such as those of twins: either order is right."""
        error = np.hypot(self._error[one], self._error[other])
        gap = np.abs(self._value[one] - self._value[other])
        is_open = (error > 0) & (gap > TIE * self._value[other])
        return np.asarray(np.divide(gap, error, out=np.full(gap.shape, np.inf), where=is_open))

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

    def misplaced(self, top: int) -> float:
        """How many of the `top` are expected not to belong there."""
        if top >= len(self.nodes):
            return 0.0
        margins = _in_errors(self._value, *self._from_boundary(top))
        return float(min(top, ndtr(-margins).sum() / 2))

    def near(self, top: int, errors: float) -> Array:
        """The nodes within so many standard errors of crossing the boundary of the `top`.

        Those that tie with its edge count too, or each would come up in a turn of its own.
        """
        gap, error = self._from_boundary(top)
        return self.nodes[gap < errors * error]

    def unordered(self, top: int, errors: float) -> Array:
        """Those of the `top` that are within so many standard errors of another."""
        value, error = self._value[:top], self._error[:top]
        apart = _in_errors(value, np.abs(value[:, None] - value), np.hypot(error[:, None], error))
        return self.nodes[:top][(apart < errors).any(axis=1)]

    def _from_boundary(self, top: int) -> tuple[Array, Array]:
        """Each node's gap to the nearest place on the other side of the boundary, and its error."""
        # A place's error is how far its value moves if all nodes err together. One wild estimate
        # that happens to hold the place would only give way to its neighbour.
        high, low = (
            -np.partition(sign * self._error - self._value, [top - 1, top])[top - 1 : top + 1]
            for sign in (-1, 1)
        )
        is_inside = (np.arange(len(self.nodes)) < top).astype(np.int64)
        gap = np.abs(self._value - self._value[top - 1 + is_inside])
        return gap, np.hypot(self._error, ((high - low) / 2)[is_inside])


def _in_errors(value: Array, gap: Array, error: Array) -> Array:
    """Infinite for estimates that tie, such as those of twins: either order is right."""
    is_open = (error > 0) & (gap > TIE * value)
    return np.asarray(np.divide(gap, error, out=np.full(gap.shape, np.inf), where=is_open))

"""DiGRAF's activation (Eq. 5): where a point is after flowing for unit time in a velocity field.

The field is continuous and piecewise affine on [−BOUND, BOUND], and zero at both ends and outside.
θ holds its velocities at the inner knots, each within [−1, 1]. In a cell of slope a, a point that
starts at speed v moves by v·t·φ(a·t), with φ(z) = (eᶻ − 1)/z, until it reaches the next cell.
"""

BOUND = 3.0
CELLS = 8
KNOTS = CELLS - 1
CELL = 2 * BOUND / CELLS
# A whole cell takes at least 3/4 of the time to cross, so a path visits no more than three.
MOST_CELLS = 3

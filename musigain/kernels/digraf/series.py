"""Taylor coefficients, highest first, good to 1e-7 wherever a bounded field can take them."""

from math import factorial

PHI = tuple(1 / factorial(k + 1) for k in reversed(range(16)))  # (eᶻ − 1)/z, for |z| ≤ 8/3
PHI_SLOPE = tuple((k + 1) / factorial(k + 2) for k in reversed(range(16)))  # its derivative
ATANH = tuple(1 / (2 * k + 1) for k in reversed(range(8)))  # atanh(s)/s in s², for |s| ≤ 1/3

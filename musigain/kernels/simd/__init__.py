"""Explicit vectors for Numba.

Numba unrolls a short loop of known length before LLVM can vectorise it, and calls libm for every
`exp`. Here a whole row of a tensor is one LLVM vector whose length is part of its type, so a kernel
is compiled for each width, reads like its equation, and cannot fall back to scalar code.
"""

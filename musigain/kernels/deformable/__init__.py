"""LST's deformable reads: each query's weighted sum of a few points of its node's S × S grid.

`aim` is [nodes or 1, S², 3, HEADS, POINTS]: each point's offset down, offset across, and logit.
`values` is [nodes, S², channels], in row order. Points are read by bilinear interpolation, which is
a product of two hat functions, so everything outside the grid reads as 0.
"""

HEADS, POINTS = 4, 4

"""DiGRAF (Eq. 5-6): an activation whose shape each node chooses."""

import torch
from torch import Tensor, nn

from musigain.kernels.digraf import KNOTS
from musigain.kernels.digraf.op import digraf

HIDDEN, LOCAL_FEATURES = 32, 2
# Negative inputs flow towards 0 and positive ones stay put, so training starts from a soft ReLU.
RECTIFYING = (0.9, 0.85, 0.6, 0.0, 0.0, 0.0, 0.0)


class DiGRAF(nn.Module):
    def __init__(self, width: int, node_types: int) -> None:
        super().__init__()
        # One linear layer over [h ‖ type embedding ‖ local], applied without building that tensor.
        self.from_embedding = nn.Linear(width, HIDDEN)
        self.from_type = nn.Parameter(torch.zeros(node_types, HIDDEN))
        self.from_local = nn.Linear(LOCAL_FEATURES, HIDDEN, bias=False)
        self.to_theta = nn.Linear(HIDDEN, KNOTS)
        with torch.no_grad():
            self.to_theta.bias.copy_(torch.tensor(RECTIFYING).atanh())

    def theta(self, h: Tensor, node_type: Tensor, local: Tensor) -> Tensor:
        """Eq. 6: [nodes, KNOTS] velocities."""
        hidden = (
            self.from_embedding(h)
            + self.from_type.index_select(0, node_type)
            + self.from_local(local.to(h.dtype))
        )
        return self.to_theta(hidden.relu()).tanh()

    def forward(self, x: Tensor, h: Tensor, node_type: Tensor, local: Tensor) -> Tensor:
        return digraf(x, self.theta(h, node_type, local))

"""The MUSIGAIN network, and the layers that it is made of."""

from typing import TYPE_CHECKING, Any

from musigain.nn.digraf import DiGRAF
from musigain.nn.lst import LST
from musigain.nn.network import Network

if TYPE_CHECKING:
    from musigain.nn.gatv2_conv import GATv2Conv

__all__ = ["LST", "DiGRAF", "GATv2Conv", "Network"]


def __getattr__(name: str) -> Any:
    if name != "GATv2Conv":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from musigain.nn.gatv2_conv import GATv2Conv  # only now, since PyG takes seconds to import

    return GATv2Conv

"""The MUSIGAIN network, and the layers that it is made of."""

from musigain.nn.digraf import DiGRAF
from musigain.nn.gatv2 import GATv2Conv
from musigain.nn.lst import LST
from musigain.nn.network import Network

__all__ = ["LST", "DiGRAF", "GATv2Conv", "Network"]

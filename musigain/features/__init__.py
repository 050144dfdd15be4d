"""From a graph to the numbers that the network reads (§4.3, §6.6)."""

"""Scores for nodes that arrived after the last pass over the graph (§4.1, §6.3)."""

"""The graph: its structure in memory, how it is stored, and what it holds."""

from musigain.graph.graph import Edges, Graph, Names, Types, as_tuple, text_bytes

__all__ = ["Edges", "Graph", "Names", "Types", "as_tuple", "text_bytes"]

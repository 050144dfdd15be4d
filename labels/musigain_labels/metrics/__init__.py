"""The ways to measure how much a node's removal hurts a graph."""

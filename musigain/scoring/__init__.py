"""Scoring, layer by layer over partitions."""

"""Fused operations. Each has one entry point, and a back end for each kind of device."""

"""Nightly rescoring, and the store that it publishes to."""

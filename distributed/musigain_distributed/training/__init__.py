"""Distributed training under Ray Train."""

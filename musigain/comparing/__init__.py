"""Rankers and encoders side by side, with the same splits and budget."""

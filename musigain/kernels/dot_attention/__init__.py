"""Dot-product attention of each node over a short list of others: TANGNN's Eq. 4-5."""

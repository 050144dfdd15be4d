"""TANGNN's own tasks, on the same encoders, sampler and training loop as ranking."""

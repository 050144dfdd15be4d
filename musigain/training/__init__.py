"""Training: one loop, which works alone or as one of several DDP workers."""

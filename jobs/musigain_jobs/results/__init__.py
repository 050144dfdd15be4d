"""Output folders: who may write one, and when it counts as finished."""

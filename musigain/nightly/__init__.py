"""One night's catalogue and ranking against another's."""

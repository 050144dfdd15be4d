"""Everything that knows Ray. Import `cluster` first: it configures Ray before Ray is imported."""

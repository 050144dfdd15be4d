"""Everything that uses Ray. Import `cluster` first: it configures Ray before Ray is imported."""

"""Results for other programs: spreadsheets, graph libraries and plots."""

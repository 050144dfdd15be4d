"""Labels as tables, and explanations of what a removal does."""

"""Generated catalogues with the sizes of the paper's four graphs."""

"""Side-by-side measurements. Each module prints the Markdown tables of docs/benchmarks.md."""

"""How work is compiled, seeded, spread over workers and resumed. None of it changes a result."""

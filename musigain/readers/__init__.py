"""From files and Python objects to a `Graph`."""

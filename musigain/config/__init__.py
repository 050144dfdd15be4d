"""Settings and their presets, and the memory, threads and device that a job uses."""

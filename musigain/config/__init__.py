"""Settings, their presets, and the memory that they need."""

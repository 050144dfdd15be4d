"""Split a graph into parts, and build the shard that scores each part."""

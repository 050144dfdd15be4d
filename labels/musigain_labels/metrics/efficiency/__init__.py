"""What removing a node does to the graph's efficiency, for all nodes from one search a source."""

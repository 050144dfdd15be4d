"""GATv2 attention and aggregation (Eq. 20-22) over a CSR, with no edges × width tensor."""

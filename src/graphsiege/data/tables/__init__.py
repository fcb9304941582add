"""Users' own graphs, as an edge table and a node table."""

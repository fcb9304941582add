_target_: graphsiege.data.tables.source.Tables
edges: ???
nodes: ???

task: subgraph_matching
data:
  path: DD

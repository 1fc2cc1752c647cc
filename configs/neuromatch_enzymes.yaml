task: subgraph_matching
data:
  path: ENZYMES

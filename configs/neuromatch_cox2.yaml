task: subgraph_matching
data:
  path: COX2

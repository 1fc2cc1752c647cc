# WN18: one directed graph of 40,943 entities, with 18 edge types.
task: subgraph_matching
data:
  path: wn18
train:
  epochs: 20
  batch_size: 64

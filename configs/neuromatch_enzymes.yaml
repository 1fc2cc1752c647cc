# ENZYMES: 600 protein structures.
task: subgraph_matching
data:
  path: ENZYMES
train:
  epochs: 28
  batch_size: 64

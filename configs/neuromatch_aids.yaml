# AIDS: 2,000 molecules, with bond types.
task: subgraph_matching
data:
  path: AIDS
train:
  epochs: 20
  batch_size: 64

# COX2: 467 molecules.
task: subgraph_matching
data:
  path: COX2
train:
  epochs: 40
  batch_size: 64

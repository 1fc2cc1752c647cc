# Unlabelled Erdős-Rényi graphs. Needs no download.
task: subgraph_matching
data:
  path: synthetic
  synthetic:
    family: er
train:
  epochs: 28
  batch_size: 64

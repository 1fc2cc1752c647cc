# IMDB-BINARY: 1,000 dense, unlabelled ego networks.
task: subgraph_matching
data:
  path: IMDB-BINARY
train:
  epochs: 20
  batch_size: 64

# MSRC_21: 563 graphs of image regions.
task: subgraph_matching
data:
  path: MSRC_21
train:
  epochs: 20
  batch_size: 64

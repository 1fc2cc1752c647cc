# OhmNet's protein interactions in 9 brain tissues, unlabelled. This is not the paper's PPI graph.
task: subgraph_matching
data:
  path: ohmnet_brain
train:
  epochs: 20
  batch_size: 64

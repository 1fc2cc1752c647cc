# DD: 1,178 protein structures as one target of 334,925 nodes.
task: subgraph_matching
data:
  path: DD
train:
  epochs: 20
  batch_size: 64

# FIRSTMM_DB: 41 graphs of point clouds.
task: subgraph_matching
data:
  path: FIRSTMM_DB
train:
  epochs: 20
  batch_size: 64

# Random graphs with random labels, for a model to use on targets that it has not seen. Needs no download.
task: subgraph_matching
data:
  path: synthetic
  synthetic:
    labels: 16
    palettes: true
train:
  epochs: 28
  batch_size: 64

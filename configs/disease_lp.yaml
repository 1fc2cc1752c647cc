# Edges of the HGCN paper's Disease tree, at the paper's dimension.
task: link_prediction
data:
  path: disease_lp
model:
  dim: 16
sampler:
  fanouts: -1
train:
  epochs: 300
  patience: 50
  batch_size: 256
  lr: 0.01

# Citations in Cora, at the dimension of the HGCN paper.
task: link_prediction
data:
  path: cora
model:
  dim: 16
  dropout: 0.2
sampler:
  fanouts: -1
train:
  epochs: 400
  patience: 60
  batch_size: 1024
  lr: 0.01
  weight_decay: 0.003

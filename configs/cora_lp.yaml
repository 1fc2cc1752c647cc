# Citations in Cora.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: link_prediction
data:
  path: cora
model:
  dim: 16
  layers: 1
  dropout: 0.2
  skip: true
  fermi_dirac_r: 4
sampler:
  fanouts: -1
train:
  epochs: 80
  batch_size: 1024
  lr: 0.02
  schedule: cosine
  weight_decay: 0.003

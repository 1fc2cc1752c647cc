# Airline routes.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: link_prediction
data:
  path: airport
model:
  dim: 16
  skip: true
  fermi_dirac_r: 6
sampler:
  fanouts: -1
train:
  epochs: 60
  batch_size: 4096
  lr: 0.05
  schedule: cosine
  weight_decay: 1.0e-05

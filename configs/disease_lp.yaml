# Edges of the HGCN paper's Disease tree. The ranking loss orders pairs, and does not calibrate probabilities.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: link_prediction
data:
  path: disease_lp
model:
  dim: 16
  skip: true
sampler:
  fanouts: -1
train:
  epochs: 200
  batch_size: 512
  lr: 0.03
  schedule: cosine
  weight_decay: 1.0e-05
  negatives: 5
  link_loss: ranking

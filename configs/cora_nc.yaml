# Cora's classes on the Planetoid split.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: node_classification
data:
  path: cora
model:
  dim: 16
  dropout: 0.8
  curvature: 100
  attention: false
  classifier: none
sampler:
  fanouts: -1
train:
  epochs: 300
  batch_size: 1024
  lr: 0.02
  weight_decay: 0.005
  patience: 0
  # The paper's protocol: the model's own answers.
  known_labels: false
  class_weights: false
  thresholds: false
  positive_class: last

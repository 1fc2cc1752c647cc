# PubMed's classes on the Planetoid split, by a classifier on embeddings that were trained for links.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: node_classification
data:
  path: pubmed
model:
  dim: 16
  dropout: 0.3
  attention: false
  fermi_dirac_r: 6
sampler:
  fanouts: -1
train:
  epochs: 150
  batch_size: 1024
  lr: 0.03
  weight_decay: 0.0001
  pretrain_epochs: 50
  pretrain_batch_size: 8192
  freeze_encoder: true
  patience: 50
  # The paper's protocol: the model's own answers.
  known_labels: false
  class_weights: false
  thresholds: false
  positive_class: last

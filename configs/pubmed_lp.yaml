# Citations in PubMed. The ranking loss orders pairs, and does not calibrate probabilities.
# At the HGCN paper's dimension, with the settings that `make reproduce` chooses on validation.
task: link_prediction
data:
  path: pubmed
model:
  dim: 16
  attention: false
  skip: true
sampler:
  fanouts: -1
train:
  epochs: 50
  batch_size: 8192
  lr: 0.03
  schedule: cosine
  weight_decay: 0.0001
  negatives: 5
  link_loss: ranking

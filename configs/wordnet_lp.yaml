# Pointers between WordNet synsets.
task: link_prediction
data:
  path: wordnet
model:
  dim: 64
sampler:
  fanouts: 10
train:
  epochs: 10
  batch_size: 4096
  lr: 0.01

# Completes triples in a graph whose edges have labels or a direction. Give data.path.
task: link_prediction
model:
  name: poincare
  dim: 32
  decoder: relations
train:
  link_loss: softmax
  negatives: 512
  epochs: 20
  batch_size: 1024
  schedule: cosine

# Completes triples in a graph whose edges have labels or a direction. Give data.path.
task: link_prediction
data:
  directed: true
model:
  name: poincare
  dim: 32
  decoder: relations
  fermi_dirac_t: 0.13
train:
  link_loss: softmax
  negatives: 256
  table_start: smooth
  table_lr: 0.17
  schedule: cosine
  rerank: true

# Recommends items to users, in any graph with two sides. Give data.path.
task: link_prediction
data:
  bipartite: true
model:
  name: hgcf
  dim: 50
  layers: 2
  fermi_dirac_t: 0.1
train:
  link_loss: softmax
  negatives: 1024
  epochs: 6
  batch_size: 8192
  table_lr: 0.1
  schedule: cosine
  metric: recall@20

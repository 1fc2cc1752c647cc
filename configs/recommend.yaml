# Recommends items to users, in any graph with two sides. Give data.path.
task: link_prediction
data:
  bipartite: true
model:
  name: hgcf
  dim: 50
  layers: 3
  curvature: 3
  fermi_dirac_t: 0.017
train:
  link_loss: softmax
  negatives: 1024
  table_lr: 0.12
  schedule: cosine
  metric: recall@20
  rerank: true

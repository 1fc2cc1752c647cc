# Ranks the likeliest links in a graph with no features, types or sides. Give data.path.
task: link_prediction
model:
  name: hgcf
  dim: 50
  layers: 3
  dropout: 0.1
  fermi_dirac_t: 0.03
train:
  link_loss: softmax
  negatives: 1024
  table_lr: 0.3
  schedule: cosine
  rerank: true

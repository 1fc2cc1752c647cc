# Ranks the likeliest links in a graph with no features, types or sides. Give data.path.
task: link_prediction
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
  rerank: true

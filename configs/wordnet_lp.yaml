# Ranks the likeliest links of WordNet's synsets, or with data.path of any graph with features.
task: link_prediction
data:
  path: wordnet
model:
  dim: 64
  skip: true
  residual: true
  fermi_dirac_t: 0.3
train:
  link_loss: softmax
  negatives: 512
  lr: 0.02
  schedule: cosine
  rerank: true

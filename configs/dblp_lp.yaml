# com-DBLP, 317,080 authors with no features: links from a node table.
task: link_prediction
data:
  path: com-dblp
model:
  dim: 16
sampler:
  fanouts: [5, 5]
train:
  epochs: 3
  batch_size: 16384

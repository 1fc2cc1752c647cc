# com-DBLP, 317,080 authors with no features: links from a node table.
task: link_prediction
data:
  path: com-dblp
model:
  dim: 16
train:
  epochs: 2
  batch_size: 8192

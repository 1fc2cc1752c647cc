# Who was infected? A simulated epidemic on a tree of 120,000 nodes. Needs no download.
task: node_classification
data:
  path: sir
model:
  dim: 16
train:
  epochs: 5
cluster:
  workers: 2
  device: cpu # so that it runs on a machine with one GPU too; `auto` gives each worker a GPU

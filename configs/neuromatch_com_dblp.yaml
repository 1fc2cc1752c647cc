# com-DBLP: one connected graph of 317,080 authors, without its communities as labels.
task: subgraph_matching
data:
  path: com-dblp/com-dblp.ungraph.txt.gz
model:
  dim: 32
matching:
  steps_per_epoch: 1000
  eval_pairs: 3000
train:
  epochs: 1

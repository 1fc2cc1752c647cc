# The monotone encoder on DD.
task: subgraph_matching
data:
  path: DD
model:
  name: monotone
train:
  epochs: 6

# The standard job: each WordNet synset's lexicographer file, from its gloss and its neighbours.
task: node_classification
data:
  path: wordnet
  node_split: [0.6, 0.2, 0.2]
model:
  dim: 64
  layers: 2
  dropout: 0
sampler:
  fanouts: 10
train:
  epochs: 10
  batch_size: 1024
  lr: 0.01

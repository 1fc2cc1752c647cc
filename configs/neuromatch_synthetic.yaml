# Unlabelled random graphs, for a model to use on targets that it has not seen. Needs no download.
task: subgraph_matching
data:
  path: synthetic

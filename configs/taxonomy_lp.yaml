# Embeds a whole hierarchy of one's own, with or without features. Give data.path.
task: link_prediction
data:
  reconstruct: true
model:
  inputs: table
  dim: 16

"""The one training loop, with its optimiser, checkpoints and monitoring. It knows no Ray."""

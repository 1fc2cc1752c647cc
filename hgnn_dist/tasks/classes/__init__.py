"""The parts of `task=node_classification`."""

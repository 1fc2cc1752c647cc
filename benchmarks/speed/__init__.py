"""The sections of bench.py, each a module with `run(setting)`, and what they share."""

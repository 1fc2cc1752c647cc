"""The tables of `make reproduce`."""

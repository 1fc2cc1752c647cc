"""Encoders and decoders, in plain torch."""

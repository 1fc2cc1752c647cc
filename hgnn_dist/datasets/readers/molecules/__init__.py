"""Molecules, which RDKit parses: tables and files of SMILES, and RDKit's own objects."""

"""Defines, trains and exports the networks. Needs the `train` extra."""

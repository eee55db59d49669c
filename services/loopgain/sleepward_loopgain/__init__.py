"""Breaths, flow reductions and respiratory loop gain."""

"""Apnoeas, flow reductions and periodic breathing."""

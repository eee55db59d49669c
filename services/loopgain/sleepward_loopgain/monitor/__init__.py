"""Breathing on a live bed, second by second."""

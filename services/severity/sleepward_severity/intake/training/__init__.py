"""Fits and validates the intake model."""

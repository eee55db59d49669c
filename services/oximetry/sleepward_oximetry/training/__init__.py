"""Fits and validates the support vector machines."""

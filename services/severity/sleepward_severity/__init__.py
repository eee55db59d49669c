"""Joins findings and intake into reports, stores them and serves them."""

"""Reads recordings, simulates nights, and publishes and archives their signals."""

"""Heartbeats and atrial fibrillation."""

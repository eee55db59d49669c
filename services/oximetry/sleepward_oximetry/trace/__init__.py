"""Measurements on SpO2 and pulse by the second."""

"""Classifying and scoring WFDB folders."""

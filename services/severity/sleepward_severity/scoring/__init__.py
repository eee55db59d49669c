"""Scores the events that need breathing, oximetry and the technologist's marks together."""

"""Blind labelling of ECG strips by the lab's readers."""

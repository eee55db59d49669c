"""Outcome-discriminative switching models, which a lab trains on its own labelled nights."""

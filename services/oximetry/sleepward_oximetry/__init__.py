"""Desaturations, oximetry indices and their support vector models."""

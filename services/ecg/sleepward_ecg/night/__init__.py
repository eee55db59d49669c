"""From a night's features to its summary."""

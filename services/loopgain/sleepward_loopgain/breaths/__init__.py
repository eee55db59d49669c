"""From features to breaths: which signal is valid, where each breath lies, and its gases."""

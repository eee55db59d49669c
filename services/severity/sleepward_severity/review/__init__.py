"""The physician's work on a study: edits to its scoring, signed versions, and the list to read."""

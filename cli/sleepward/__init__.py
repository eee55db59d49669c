"""The sleepward command and Python API."""

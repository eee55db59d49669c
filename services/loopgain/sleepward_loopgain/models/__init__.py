"""The loop gain estimators."""

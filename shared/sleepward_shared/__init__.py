"""What every service agrees on: signals, messages, the analyser protocol and the worker runtime."""

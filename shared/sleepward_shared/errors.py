"""The error that users are meant to read."""


class SleepwardError(Exception):
    """A fault in the input or the surroundings. Its text is one line that names the cause and, if known, the cure."""

"""Where it is written down that a study was erased, so that nothing stores it again."""

ERASED_KEY = "erased"  # A Redis set of study ids.

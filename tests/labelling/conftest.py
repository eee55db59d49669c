from tests.support.own_lab import own_lab  # noqa: F401

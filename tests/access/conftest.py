import pytest


@pytest.fixture
def no_users(lab):
    """The lab as on its first day. Its users are put back afterwards."""
    lab.user("admin")
    lab.redis.rename("users", "users-set-aside")
    yield
    lab.redis.rename("users-set-aside", "users")

"""Signing in, and the admin's pages."""

from sleepward_severity.http.access import own_account, sign_in

routers = [sign_in.router, own_account.router]

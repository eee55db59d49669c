"""Signing in, and the admin's pages."""

from sleepward_severity.http.access import admin, audit_log, own_account, sign_in

routers = [sign_in.router, own_account.router, admin.router, audit_log.router]

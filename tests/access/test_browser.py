"""The first day of a lab, in Chromium."""

import pytest

pytestmark = pytest.mark.slow


def choose_password(page):
    page.get_by_label("Password").fill("amber violin tide")
    page.get_by_label("The same again").fill("amber violin tide")


def test_from_the_one_time_link_to_a_first_account_a_token_and_an_invited_colleague(page, lab, no_users):
    page.goto(lab.url + lab.http.post("/api/sign-in-links").json()["path"])
    page.get_by_label("User name").fill("first")
    page.get_by_label("Full name").fill("Dr. First User")
    choose_password(page)
    page.get_by_role("button", name="Create the account").click()
    page.wait_for_url("**/ward")

    page.get_by_role("link", name="Admin", exact=True).click()
    page.get_by_label("User name").fill("night")
    page.get_by_label("Full name").fill("Night Technologist")
    page.get_by_label("Technologist").check()
    page.get_by_role("button", name="Create the invitation").click()
    invitation = page.locator(".secret").inner_text()

    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Name", exact=True).fill("first-bed")
    page.get_by_role("button", name="Create the token").click()
    assert page.locator(".secret").inner_text().startswith("swt_")
    page.get_by_role("button", name="Sign out").click()

    page.goto(invitation)
    choose_password(page)
    page.get_by_role("button", name="Save and sign in").click()
    page.get_by_role("link", name="Night Technologist").wait_for()
    assert page.goto(f"{lab.url}/admin").status == 403
    page.get_by_role("button", name="Sign out").click()

    assert page.goto(f"{lab.url}/admin/audit?user=night").status == 401
    page.get_by_label("User name").fill("first")
    page.get_by_label("Password").fill("amber violin tide")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("cell", name="with an invitation").wait_for()

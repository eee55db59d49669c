"""Who read or changed which study."""

import csv
import html
import re

from sleepward_shared.runtime import audit
from sleepward_shared.runtime.audit import Action, AuditLog, Entry
from sleepward_shared.runtime.callers import ON_BEHALF_HEADER
from tests.support.users import PASSWORD


def rows(lab, **filters):
    text = lab.http.get("/admin/audit.csv", params=filters).raise_for_status().content.decode("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))[::-1]


def deeds(lab, **filters):
    return [(row["user"], row["action"]) for row in rows(lab, **filters)]


def write(lab, entries):
    async def write_all(accounts):
        for entry in entries:
            await AuditLog(accounts.users._redis).write(entry)

    lab.with_accounts(write_all)


def test_changes_readings_and_refusals_of_a_study_are_logged_without_the_patient(lab, study):
    for age in (61, 62, 300):
        lab.http.put(f"/api/studies/{study}/intake", json={"patient_id": "MRN-4471", "age_years": age})
    physician = lab.client("physician")
    for _ in range(3):
        physician.get(f"/studies/{study}?search=MRN-4471").raise_for_status()
    lab.client("technologist").get("/").raise_for_status()
    lab.client("admin").get(f"/studies/{study}")

    assert deeds(lab, study=study) == [
        ("stack", "changed"),
        ("stack", "changed"),
        ("stack", "failed"),
        ("physician", "read"),
        ("technologist", "read"),
        ("admin", "refused"),
    ]
    assert deeds(lab, study=study, user="Physician") == [("physician", "read")]
    assert b"4471" not in b"".join(re.sub(rb'"at_s":[\d.]+', b"", each) for each in lab.redis.lrange("audit", 0, -1))


def test_a_reading_is_logged_again_once_its_entry_is_old(lab, study, monkeypatch):
    lab.http.put(f"/api/studies/{study}/intake", json={})
    monkeypatch.setattr(audit, "_REPEAT_S", 0)
    for _ in range(2):
        lab.http.get(f"/api/studies/{study}/report")
    assert deeds(lab, study=study).count(("stack", "read")) == 2


def test_a_study_that_cannot_be_audited_is_not_shown(lab, study):
    lab.http.put(f"/api/studies/{study}/intake", json={"patient_id": "MRN-4471"})
    lab.redis.set(f"audit:study:{study}", "not a list")
    try:
        answer = lab.http.get(f"/api/studies/{study}/intake")
    finally:
        lab.redis.delete(f"audit:study:{study}")
    assert (answer.status_code, "MRN" in answer.text) == (503, False)


def test_only_the_stack_may_act_in_anothers_name(lab, study):
    for token in (lab.token, lab.new_token("care", name="honest")):
        headers = {"Authorization": f"Bearer {token}", ON_BEHALF_HEADER: "physician"}
        lab.anonymous.put(f"/api/studies/{study}/intake", json={}, headers=headers).raise_for_status()
    assert deeds(lab, study=study) == [("physician", "changed"), ("token:honest", "changed")]


def test_sign_ins_and_account_changes_are_logged(lab):
    lab.user("admin", "watched")
    browser = lab.browser()
    for password in ("wrong", PASSWORD):
        browser.post("/sign-in", data={"name": "watched", "password": password})
    browser.post("/admin/tokens", data={"name": "watched-bed", "kind": "device"})
    browser.post("/sign-out")
    assert [(row["action"], row["what"]) for row in rows(lab, user="watched")] == [
        ("refused", "a wrong name or password"),
        ("signed in", "with a password"),
        ("managed", "created token watched-bed (send)"),
        ("signed out", ""),
    ]


def test_the_pages_of_the_log_hold_every_entry_once_and_the_csv_no_formula(lab, study):
    write(lab, [Entry(f"reader{n % 2}", Action.READ, f"=deed-{n}.", (study, "other")) for n in range(450)])
    seen, path = [], f"/admin/audit?study={study}&user=reader1"
    while path:
        text = lab.http.get(path).text
        seen += map(int, re.findall(r"=deed-(\d+)\.", text))
        path = (older := re.search(r'href="([^"]*)">Older', text)) and html.unescape(older[1])
    assert seen == list(range(449, 0, -2))
    assert [row["what"] for row in rows(lab, study=study)] == [f"'=deed-{n}." for n in range(450)]

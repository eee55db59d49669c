from sleepward.stack.demo_ward import clear_ward
from tests.support.own_lab import own_lab  # noqa: F401


def test_clearing_the_demo_erases_its_waiting_patients_and_nobody_else(own_lab):  # noqa: F811
    def admit(patient_id, bed, simulated):
        body = {"intake": {"patient_id": patient_id}, "bed": bed, "simulated": simulated}
        return own_lab.http.post("/api/admissions", json=body).raise_for_status().json()["study"]

    admit("SIM-1", "Demo 1", simulated=True)
    kept = {admit("a real patient", "Demo 2", simulated=False), admit("the lab's own trial", "3", simulated=True)}
    (own_lab.settings.home / "demo").mkdir()

    assert own_lab.call(clear_ward(own_lab.settings.model_copy(update={"api_url": own_lab.url}))) == 1
    assert {each["study"] for each in own_lab.http.get("/api/studies").json()} == kept
    assert not (own_lab.settings.home / "demo").exists()

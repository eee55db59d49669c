from sleepward_severity.patient import Intake
from tests.support.signing import sign


def test_a_signed_version_outlasts_a_later_intake_and_an_amendment(lab, study, short_night):
    lab.add_night(study, short_night, intake=Intake(patient_id="first", age_years=50))
    assert lab.call(lab.store.document(study)).signature is None
    first = sign(lab, study)
    lab.http.put(f"/api/studies/{study}/intake", json={"patient_id": "second", "age_years": 50}).raise_for_status()
    assert lab.call(lab.store.headlines([study]))[study].differs_from_signed
    assert lab.call(lab.store.document(study)) == first

    second = sign(lab, study, amendment_reason="It was another patient's.")

    assert (second.signature.version, second.report().patient.patient_id) == (2, "second")
    assert lab.call(lab.store.document(study)) == second
    assert lab.call(lab.store.document(study, 1)) == first
    assert study in lab.call(lab.store.signed_ids())

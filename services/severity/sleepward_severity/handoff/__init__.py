"""What leaves the lab: a report as PDF, FHIR or EDF+ annotations, and signed studies as training data."""

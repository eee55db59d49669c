"""Many nights at once: finding them, scoring them on all cores, and the tables of the cohort."""

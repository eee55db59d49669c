"""The technologist's night: admissions, notes, the ward's tiles and each bed's signals."""

"""What the oximetry and intake models have in common: files, folds, figures and plots."""

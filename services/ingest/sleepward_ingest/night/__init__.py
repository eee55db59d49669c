"""Makes one night of the files that readers open: channel roles, one time axis, and what annotations say."""

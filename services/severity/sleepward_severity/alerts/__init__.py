"""From the readings of live beds to their statuses and alerts."""

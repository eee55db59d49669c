"""The alert rules. They know no clock, Kafka or Redis."""

"""The streaming shell: Kafka, Faust and Redis plumbing that the services share."""

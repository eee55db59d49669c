"""Installs, configures and supervises Kafka, Redis and the services on one machine."""

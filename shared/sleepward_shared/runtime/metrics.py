"""Prometheus metrics. Labels name topics and streams, never a study or a patient."""

from prometheus_client import Counter, Histogram

RECORDS = Counter("sleepward_records", "Records handled.", ["topic"])
RECORD_BYTES = Counter("sleepward_record_bytes", "Size of the records handled.", ["topic"])
REFETCHED_RECORDS = Counter("sleepward_refetched_records", "Records fetched to fill a jump in offsets.", ["topic"])
MALFORMED_RECORDS = Counter("sleepward_malformed_records", "Records that could not be decoded.", ["topic"])
RECORD_DELAY = Histogram(
    "sleepward_record_delay_seconds",
    "From a record's publication until its work was saved.",
    ["topic"],
    buckets=(0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300),
)
FINISHED_STREAMS = Counter("sleepward_finished_streams", "Streams analysed to their end.", ["stream", "outcome"])

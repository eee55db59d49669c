"""Gets nights into Kafka, whether recorded, growing or pushed, and archives them."""

"""The intake: reading it, the network that grades it, and triage."""

"""Power meters, the record of what they read, and frequency control."""

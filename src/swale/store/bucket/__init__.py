"""The store in a bucket: one process writes, and the others read and hand in requests."""

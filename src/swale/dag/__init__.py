"""`Dag`, and running one in this process."""

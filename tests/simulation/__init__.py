"""Real engines on a real store and a virtual clock, through seeded histories of work and faults."""

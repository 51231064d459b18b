"""Where things stand in the pictures that the pages draw."""

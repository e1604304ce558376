"""Real servers and processes for the tests, all on loopback."""

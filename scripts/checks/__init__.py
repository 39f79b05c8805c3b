"""What scripts/test runs once all is built."""

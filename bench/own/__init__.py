"""A workload of the user's own tables and queries."""

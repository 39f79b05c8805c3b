"""TPC-DS, whose schema and queries the user supplies."""

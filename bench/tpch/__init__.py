"""The workload derived from TPC-H."""

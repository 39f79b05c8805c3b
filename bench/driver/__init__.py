"""Times a workload on pg_gpu, PostgreSQL and DuckDB, and compares their answers."""

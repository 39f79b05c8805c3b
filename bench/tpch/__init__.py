"""TPC-H on pg_gpu, PostgreSQL and DuckDB."""

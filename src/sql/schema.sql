\echo Use "CREATE EXTENSION pg_gpu" to load this file. \quit

GRANT USAGE ON SCHEMA gpu TO PUBLIC;

"""Tries pg_gpu with the tests of other projects, none of which lie in this repository."""

"""A PostgreSQL with assertions, whose freed memory is clobbered and known to AddressSanitizer."""

"""A log of page views: a workload of texts."""

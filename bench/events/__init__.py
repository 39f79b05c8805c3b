"""The product analytics of a SaaS company: a workload unlike TPC-H."""

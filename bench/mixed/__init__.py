"""Times reports beside order-entry transactions on the same tables."""

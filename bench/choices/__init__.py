"""Times how well `auto` chooses."""

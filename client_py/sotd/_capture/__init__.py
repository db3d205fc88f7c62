"""A captured function, and how it comes by a variant when none fits a call."""

"""What capture records of its variants and calls, for the log, export and `sotd.explain`."""

"""Notes what happens, for the log, the profiler, `sotd.stats`, `sotd.explain` and export."""

"""Counters, the log and profiler ranges, which every layer reports to."""

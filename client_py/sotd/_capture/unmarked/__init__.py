"""Captures the calls that a program has not marked, for as long as that pays.

Every job under `sotd run` imports `trial`, so that imports the rest of sotd only once it needs it.
"""

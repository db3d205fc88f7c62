"""Puts sotd in the place of Paddle SOT, and keeps `paddle.jit` working with it."""

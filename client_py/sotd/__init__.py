"""Captures and compiles PaddlePaddle programs in a daemon that all workers share."""

"""What the worker tells the daemon while that simulates a call. None of the user's code runs."""

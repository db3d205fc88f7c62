"""Gets plans from the daemon and runs them: in the native module, or in `static` (`paddle`)."""

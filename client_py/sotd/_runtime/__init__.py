"""What the daemon's guards and generated code call. Each helper has a row in base/helpers.h."""

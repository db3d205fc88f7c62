"""Runs graphs: as plans in the native module (`replay`, `native`), or in `static` (`paddle`)."""

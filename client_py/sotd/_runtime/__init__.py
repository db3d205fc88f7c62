"""What the daemon's guards and generated code call. The daemon spells out these modules' names."""

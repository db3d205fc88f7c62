"""Python objects in forms that mean the same in every process."""

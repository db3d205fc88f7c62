// The rows of this family. See ../table.inc.

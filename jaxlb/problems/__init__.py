"""The constructions, a folder per result. They do not import each other."""

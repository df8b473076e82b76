"""The config file, flags and variables."""

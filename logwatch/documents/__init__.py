"""YAML and JSON files, read into typed values with errors that name the file and line."""

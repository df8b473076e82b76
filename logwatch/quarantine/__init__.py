"""Takes a node out for every trial, within guards, and puts it back."""

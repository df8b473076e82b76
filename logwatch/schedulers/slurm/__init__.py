"""Slurm: reading its jobs and nodes, and telling it a verdict."""

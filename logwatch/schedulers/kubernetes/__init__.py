"""Kubernetes: readers publish a report on each pod, and the controller decides and acts."""

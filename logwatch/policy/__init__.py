"""Policies and the layers that carry them."""

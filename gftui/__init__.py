"""Optimisation without exact derivatives."""

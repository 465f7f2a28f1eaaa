"""Scores against labels, with intervals and plots."""

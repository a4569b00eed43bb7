"""Proposing experiments for criteria that are only sentences."""

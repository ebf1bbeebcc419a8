"""Keeping secrets out, and making forgotten things gone."""

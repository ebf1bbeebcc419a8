"""Reads product docs into sections that can be searched and cited."""

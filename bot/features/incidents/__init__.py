"""Incidents: several customers report one fault, and staff tell them all at once."""

"""Turns tickets into summaries, facts and procedures. A model proposes, and code decides."""

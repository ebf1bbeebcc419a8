"""What an operator needs: checks, backups, health and metrics."""

"""Memory as JSON records that another store can read back whole."""

"""SQL, which is the truth: tables, transactions and migrations."""

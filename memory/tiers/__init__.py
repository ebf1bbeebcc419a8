"""Working, episodic, semantic and procedural memory, and what sits beside them."""

"""Speed, cost and erasure, beside mem0 and Chroma. docs/performance.md gives the method."""

"""Keeps memory in step with helpdesks and documentation sites. It only ever reads from them."""

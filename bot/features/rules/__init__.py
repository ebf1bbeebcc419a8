"""House rules: what staff's edits to drafts show that they want of every answer."""

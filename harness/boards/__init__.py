"""Board files: what a board has, and how an image reaches it."""

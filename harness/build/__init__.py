"""From a board and a kernel set to a cached firmware image."""

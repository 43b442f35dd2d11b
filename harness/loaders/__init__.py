"""The ways to start an image."""

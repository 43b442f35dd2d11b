"""The protocol between host and runner, and the links that carry it."""

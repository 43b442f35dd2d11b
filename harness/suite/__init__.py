"""The built-in verification tests."""

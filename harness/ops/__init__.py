"""The built-in operators. Each module registers one family when it is imported."""

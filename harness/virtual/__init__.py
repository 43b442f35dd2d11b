"""Emulated boards: a Cortex-M on Unicorn, and twins of real boards behind a pyOCD probe."""

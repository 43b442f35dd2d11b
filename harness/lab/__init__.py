"""Sharing boards: inventory, locks, power and labgrid."""

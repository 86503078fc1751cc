"""Worlds as tables, and their Gymnasium, vector and PettingZoo views."""

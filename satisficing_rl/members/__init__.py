"""Whoever plays, as the driver and the exchanges see it: one protocol, and its adapters."""

"""The library's subject: who searches, what is proven, and what is new."""

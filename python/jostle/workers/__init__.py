"""The processes that run code under test in Python, and their end of the protocol."""

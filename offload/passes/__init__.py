"""Passes that every target shares. Each is a function from a valid program and a report to a valid program."""

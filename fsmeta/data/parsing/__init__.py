"""Parsing of a typed frame into features, a target, and the values of each row."""

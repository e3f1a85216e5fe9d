"""Detection of columns that may leak the target."""

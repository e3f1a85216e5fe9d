"""The results directory: its schema, reader and writer."""

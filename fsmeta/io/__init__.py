"""File formats: reading tables into typed frames, and writing columns back."""

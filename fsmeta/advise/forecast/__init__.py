"""The forecast of each candidate's gain, and its verification with the actual model."""

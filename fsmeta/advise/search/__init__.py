"""The search over subset sizes with the actual model, along orders of the columns."""

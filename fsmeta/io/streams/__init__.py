"""Tables that are read in batches of rows, since they may exceed the memory."""

"""Download runs from OpenML into a results directory."""

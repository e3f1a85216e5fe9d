"""Inference of the dependence between rows that splits must respect."""

"""Measures a machine once, fits models to it, and predicts from them."""

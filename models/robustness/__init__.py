"""Perturbed input, and the defences against it, after Yoon et al. (AISTATS 2022)."""

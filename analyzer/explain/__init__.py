"""SHAP values, and their correlation with the window's Gramian Angular Field."""

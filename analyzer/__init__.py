"""SHAP values, their correlation with the Gramian Angular Field, and what it all flags."""

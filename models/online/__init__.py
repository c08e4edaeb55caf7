"""The `online` model, its glitch guard and its seasonality."""

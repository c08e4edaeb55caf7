"""Beyond t+1: `online`'s direct forecasts, any model's intervals, and the chance of a limit."""

"""Why a forecast missed, and how the model followed a change."""

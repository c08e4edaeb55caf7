"""Works out how each table is to be read. Start at `planner`."""

"""What a series usually does at each local time of day and day of week."""

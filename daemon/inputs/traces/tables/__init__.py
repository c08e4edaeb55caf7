"""Turns files and data frames into tables. `opening` tells the formats apart, one file each."""

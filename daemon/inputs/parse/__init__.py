"""Names, times and numbers, spelled in any way. Files and messages are both read with these.

cells      columns of text, and how a message quotes them
numbers    a column of numbers
times      one spelled time, or a column of times
localize   wall-clock times into instants
values     one value of a message, which has no column to show how it is meant
"""

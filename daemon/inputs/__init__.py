"""Everything that is read: traces, messages, the inventory and maintenance windows."""

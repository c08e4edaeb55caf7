"""Every option, declared once: a field here is a flag, a config key and a variable."""

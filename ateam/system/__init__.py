"""What ateam asks of the operating system: files, signals, cores, memory and threads."""

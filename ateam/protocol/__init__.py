"""What the coordinator, the memory server and the agents say to each other."""

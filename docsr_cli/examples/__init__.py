"""What docsr knows about print: the guide, the database, and searching and pruning examples."""

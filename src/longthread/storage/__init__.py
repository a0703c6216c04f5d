"""Where threads live: checkpoints, chapters and the list of threads."""

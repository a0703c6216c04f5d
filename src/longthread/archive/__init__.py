"""What is kept in the store: chapters, their index, and the list of threads."""

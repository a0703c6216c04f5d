"""Commands that have a file of their own. Slow imports wait until one is run."""

"""Reading text: tokens, words, values, dates and secrets."""

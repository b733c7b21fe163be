"""Reading a page: finding its lines, recognising their words, and putting them in reading order."""

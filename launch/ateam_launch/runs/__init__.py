"""A run of `launch`, `reduce` or `resume`, from the files that it reads to those it writes."""

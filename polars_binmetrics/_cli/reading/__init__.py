"""From the files named on the command line to one typed LazyFrame."""

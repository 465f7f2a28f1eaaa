"""One trial, the search, folds and resuming."""

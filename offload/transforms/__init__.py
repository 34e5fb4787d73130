"""Loop transformations. Each has its legality test and no policy; passes and targets choose."""

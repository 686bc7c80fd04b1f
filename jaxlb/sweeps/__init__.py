"""From parameters to rows: grid, batches, devices and the store. Knows no particular problem."""

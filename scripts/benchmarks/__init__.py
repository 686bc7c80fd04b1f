"""One module per benchmark. Its `measure()` gives `Timing`s, with the baseline timed in the same run."""

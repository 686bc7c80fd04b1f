"""One module per benchmark. Each has `measure() -> Iterator[Timing]`, and times its baseline in the same run."""

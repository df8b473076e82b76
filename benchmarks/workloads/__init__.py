"""One module per kind of workload. To add one, write `rows(bench: Bench) -> Iterator[Row]` in a new file here."""

"""Where a command puts its question about a trial: a running daemon, its state folder, or the files of `exec`."""

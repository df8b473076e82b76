"""From the bytes of a log to the text that the program printed."""

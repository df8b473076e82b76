"""What each scheduler knows of attempts and nodes, and how it obeys a verdict."""

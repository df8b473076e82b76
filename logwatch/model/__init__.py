"""What every part of logwatch passes around. These structs are also the stored and published formats."""

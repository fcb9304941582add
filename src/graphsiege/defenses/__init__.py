"""Graph cleaners and defenders, one to a file."""

"""The attack contract, the shared searches, and the attackers, one to a file."""

"""From an audit's records to its verdict, in words, as JSON and as a page."""

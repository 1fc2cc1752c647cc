"""Near matches: the places where a query fits but for a few of its edges."""

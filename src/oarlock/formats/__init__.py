"""File formats, and the tables that they share."""

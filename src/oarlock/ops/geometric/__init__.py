"""Learning on graphs: passing messages along edges, and sampling neighbours."""

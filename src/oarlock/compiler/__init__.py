"""What runs a graph: passes, plans, control flow, and the recorder behind `to_static`."""

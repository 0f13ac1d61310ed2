"""Create, watch and remove sandboxes."""

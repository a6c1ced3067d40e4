"""Methods that choose their own steps, and so take no step rule."""

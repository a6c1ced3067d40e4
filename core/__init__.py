"""The numerics of gftui, on numpy. Nothing here knows of terminals; users import from `gftui`."""

"""Each metric's formula and catalogue entry, one module per family."""

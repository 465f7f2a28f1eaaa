"""Data sets: reading them, cropping their faces, and splitting them."""

"""The public functions. They turn names and paths into objects, and hand those down."""

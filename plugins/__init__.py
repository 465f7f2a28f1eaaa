"""The built-in plugins. They are found through the entry points in setup.cfg, like anyone's."""

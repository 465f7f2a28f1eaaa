"""What is kept: model files and recipes, and running a model."""

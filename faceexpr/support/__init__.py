"""What any program needs: errors, progress, files, workers and the Keras backend's set-up."""

description: The winner of Glauner (2016) for the whole face.
extends: glauner2016
model: {convolutions: 1, hidden_layers: 1, units: 400, dropout: 0}
crop: {region: face}

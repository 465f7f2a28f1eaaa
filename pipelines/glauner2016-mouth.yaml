description: The winner of Glauner (2016) for the mouth.
extends: glauner2016
model: {convolutions: 2, hidden_layers: 2, units: 400, dropout: 0.1}

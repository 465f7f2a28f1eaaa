description: The recogniser with which `evaluate` judges a generator.
extends: compact
model: {epochs: 5, augmentation: 0.4, balance: 1, dropout: 0}
split: {validation: 0.1}
seed: 7

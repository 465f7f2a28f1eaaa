description: >-
  The bundled AU model. It is a short fine-tuning of `aus-refined` with more one-sided examples. It
  takes that model's tables, and then half smiles. `python -m scripts.rebuild aus` trains all stages.
extends: aus-refined
model:
  teacher: aus-refined
  epochs: 7
  learning_rate: 0.0006
  augmentation: 0.7
  degradation: 0.15
  mixing: 0.1
  side_mixing: 0.2
sources:
  7: {weight: 0.05, train_only: true}
  9: {weight: 4, train_only: true}
  10: {weight: 4, train_only: true}

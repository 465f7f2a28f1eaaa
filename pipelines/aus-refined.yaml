description: >-
  The second stage of the bundled AU model, which is fine-tuned from `aus-student`. It takes that
  model's seven tables, and then those of raised chins and of edited photos.
extends: aus-student
model:
  teacher: aus-student
  epochs: 77
  learning_rate: 0.002
labels: {max_false_positive_rate: 0.02}
sources:
  6: {weight: 1}
  7: {weight: 0.15}
  8: {weight: 2, train_only: true}
  9: {weight: 3, train_only: true}
# A fine-tuned model keeps its layers, so this restores the defaults of a recipe without a search.
search: {joint: false, epochs: 10, objective: auc, space: {}}

description: The default of `tune`. The search of Glauner (2016) on small crops, with AdamW.
extends: glauner2016
model:
  epochs: 40
  epoch_at_least: 500
  epoch_at_most: 20000
  batch_size: 50
  optimiser: adamw
  learning_rate: 0.0015
  schedule: cosine
  weight_decay: 0.05
  augmentation: 0.7
  balance: 0.5
  intensities: true
  mirror: true
  keep_best_epoch: false
# The smallest mouth that three convolutions fit.
crop: {width: 44}
labels: {present_from: 2}
search: {epochs: 5}

description: >-
  The control classifier in the appendix of Susskind et al. (2008). With soft_binary=false it
  takes real-valued pixels.
model:
  name: perceptron
  units: 100
  soft_binary: true
  contrast: 1.2
  white_from: 0.6
  epochs: 20
  epoch_at_least: 2000
  batch_size: 100
  learning_rate: 0.01
  dropout: 0
  augmentation: 0
crop: {region: patch}
labels: {aus: [1, 2, 4, 5, 10, 12, 14, 20]}
split: {validation: 0.1}
search:
  epochs: 10
  objective: loss
  space:
    units: [50, 100, 200, 500]

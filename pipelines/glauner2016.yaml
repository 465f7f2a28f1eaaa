description: The search of Glauner (2016), with the paper's exact settings.
model:
  name: glauner_cnn
  convolutions: 1
  hidden_layers: 1
  units: 100
  dropout: 0.5
  epochs: 1000
  batch_size: 500
  optimiser: sgd
  learning_rate: 0.01
  schedule: constant
  momentum: 0.9
  weight_decay: 0
  augmentation: 0
  balance: 0
  intensities: false
  # The paper reports its best epoch on test data. Here validation data picks it.
  keep_best_epoch: true
crop: {region: mouth}
labels: {aus: [12], present_from: 1}
split: {validation: 0.2, test: 0.2}
search:
  strategy: per_parameter
  epochs: 50
  space:
    convolutions: [1, 2, 3]
    hidden_layers: [1, 2, 3]
    units: [100, 200, 300, 400]
    dropout: [0, 0.1, 0.5, 0.7]

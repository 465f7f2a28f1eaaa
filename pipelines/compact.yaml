description: The default of `train`. One compact CNN for every AU in the data.
model:
  name: compact_cnn
  maps: 24
  blocks: 2
  dropout: 0.1
  epochs: 15
  epoch_at_least: 1500
  epoch_at_most: 30000
  batch_size: 32
  learning_rate: 0.003
  weight_decay: 0.05
  augmentation: 0.5
  mirror: true
crop: {region: inner}
split: {validation: 0.1}
search:
  epochs: 6
  space:
    maps: [16, 24, 32]
    blocks: [1, 2, 3]
    dropout: [0.1, 0.3]

description: A search over stacks of separable blocks.
model: {name: separable_cnn, epochs: 20, learning_rate: 0.01}
crop: {region: mouth, width: 44}
search:
  epochs: 5
  space:
    blocks: [2, 3]

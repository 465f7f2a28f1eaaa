description: Colour faces from a top RBM and a convolutional decoder.
model:
  name: decoder_net
  code_size: 8
  maps: 24
  epochs: 26
  epoch_at_least: 4000
  epoch_at_most: 20000
  batch_size: 16
  learning_rate: 0.002
  sharpening_epochs: 7
  top_units: 200
  top:
    centred: true
    persistent: true
    sample_visible: true
    phases:
      - {epochs: 90, gibbs_steps: 2, weight_rate: 0.08, bias_rate: 0.04}
      - {epochs: 30, gibbs_steps: 4, weight_rate: 0.01, bias_rate: 0.01}
  gibbs_steps: 100
  emphasis: 1.35
crop: {region: portrait}
split: {validation: 0.02}

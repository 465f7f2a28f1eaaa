description: The belief net's lower layers, trained as RBMs and then by backpropagation.
extends: susskind2008-appendix
model:
  units: 500
  hidden_layers: 2
  learning_rate: 0.003
  pretrain: true
  lower:
    centred: true
    sparsity_cost: 0.1
    phases:
      - {epochs: 20, weight_rate: 0.03, bias_rate: 0.03}

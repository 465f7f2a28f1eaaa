description: The belief net of Susskind et al. (2008), trained in minutes.
extends: susskind2008
model:
  contrast: 1.3
  white_from: 1.2
  lower:
    centred: true
    sample_hidden: false
    weight_decay: 0.00001
    phases:
      - {epochs: 80, weight_rate: 0.06, bias_rate: 0.06}
      - {epochs: 15, weight_rate: 0.015, bias_rate: 0.015}
  # The chains last from batch to batch and meet new labels each time, which teaches the net to
  # follow its labels. Plain CD starts at the data, where the features alone explain enough.
  hold_labels: 0.8
  hold_features: 0.1
  label_rate: 25
  top:
    centred: true
    persistent: true
    phases:
      - {epochs: 60, gibbs_steps: 2, weight_rate: 0.01, bias_rate: 0.01}
      - {epochs: 15, gibbs_steps: 2, weight_rate: 0.0025, bias_rate: 0.0025}

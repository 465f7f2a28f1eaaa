description: >-
  The default landmarker: `landmarks` with a branch that has learnt real occlusion. Give tables with
  AU70-72 for FairFace, FER2013 and further FairFace photos that a teacher labelled.
credits:
  - The occlusion labels are model-labelled.
  - FairFace (Kärkkäinen and Joo 2021, CC BY 4.0).
  - The training part of FER2013 (Goodfellow et al. 2013; no formal licence).
model:
  name: occlusion_cnn
  landmarker: landmarks
  feature_layer: 7
  filters: 64
  epochs: 12
  epoch_at_least: 30000
  epoch_at_most: 30000
  learning_rate: 0.004
  weight_decay: 0.1
  synthetic_occlusion: 0.15
  # False positives of the eyes fall on the wearers of clear glasses, so their rate is the lowest.
  false_positive_rates: {brows: 0.009, eyes: 0.0015, mouth: 0.02}
crop: {region: head}
sources:
  1: {weight: 1.5}
  2: {weight: 0.7}
  3: {train_only: true}
quantise: true

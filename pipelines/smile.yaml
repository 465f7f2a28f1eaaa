description: >-
  The bundled smile model. Give GENKI-4K as the first source, and rendered faces as the second.
credits:
  - Rendered faces have shapes from ICT-FaceKit (USC ICT, MIT licence), and textures from the Face
    Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0).
extends: compact
model:
  epochs: 36
  dropout: 0.3
  augmentation: 1.0
  occlusion: 0.3
  label_smoothing: 0.02
  balance: 0
# The other AUs are learnt from rendered faces alone, and are wrong on real people.
labels: {report: [12]}
sources:
  2: {weight: 0.1, train_only: true, population: rendered}
split: {validation: 0.05, folds: 4}

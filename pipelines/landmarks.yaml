description: >-
  The bundled landmarker. Give the tables of LFW's and GENKI-4K's points as the first two sources,
  and rendered heads that turn far as the third.
credits:
  - The photos' points and poses are model-labelled by MediaPipe's face mesh (Google, Apache-2.0).
  - Labeled Faces in the Wild (Huang et al. 2007; no formal licence), by way of
    muxspace/facial_expressions (Apache-2.0).
  - The MPLab GENKI-4K Dataset, http://mplab.ucsd.edu (for public use with a citation).
  - Rendered faces have shapes from ICT-FaceKit (USC ICT, MIT licence), and textures from the Face
    Research Lab London Set (DeBruine and Jones 2017, CC BY 4.0).
model:
  name: landmark_cnn
  maps: 32
  early_pairs: 0
  middle_pairs: 2
  late_pairs: 1
  epochs: 26
  epoch_at_least: 65536
  batch_size: 64
  learning_rate: 0.002
  weight_decay: 0.05
crop: {region: head}
sources:
  1: {population: lfw}
  3: {weight: 0.35, train_only: true, population: rendered}
split: {validation: 0.05}
quantise: true

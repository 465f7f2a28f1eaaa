description: The literature's protocol for DISFA. Eight AUs from intensity 2, three subject folds, F1.
extends: compact
model: {augmentation: 1.0, dropout: 0.3, epochs: 10}
labels: {aus: [1, 2, 4, 6, 9, 12, 25, 26], present_from: 2}
split: {folds: 3, validation: 0.15}
# From the result tables in the repositories CVI-SZU/ME-GraphAU and forever208/FMAE-IAT.
published:
  JAA-Net: {AU12: 0.696, mean: 0.560}
  ME-GraphAU: {AU12: 0.767, mean: 0.631}
  PIAP: {AU12: 0.797, mean: 0.638}
  MDHR: {AU12: 0.743, mean: 0.662}
  FMAE-IAT: {AU12: 0.799, mean: 0.701}

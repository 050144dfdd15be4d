catalogue:
- /mnt/music/first.csv
out: /mnt/music/store
labels_file: null
features_file: null
pairs_file: null
start_from: null
model: null
target:
- artist
table:
  nodes:
    song:
      id: 'no'
      name: title
      date: null
      features:
      - bpm
      split: null
      type: null
    artist:
      id: by
      name: null
      date: null
      features: []
      split: ;
      type: null
    genre:
      id: genre
      name: null
      date: null
      features: []
      split: null
      type: null
  links: []
tables: {}
edges:
  src: null
  dst: null
  type: null
columns: []
exclude: []
text:
  encoding: null
  delimiter: null
  header: []
  quotes: true
  ragged: false
  decimal: .
  date_format: null
  sheet: null
labels:
  metric: efficiency
  sources: auto
  order: 4
  weights:
    efficiency: 1.0
    spectrum: 1.0
    connectivity: 1.0
features:
  groups:
  - paper
  - columns
  - structure
  - probes
  probes: 64
  landmarks: true
  name_buckets: 16
network:
  width: 32
  heads: 2
  layers: 5
  embedding: lst
  convolution: gatv2
  activation: digraf
  grid: 2
  channels: 8
  residual: true
  edge_types: true
  dropout: 0.0
  drop_edge: 0.0
  drop_features: 0.0
  pair_norm: false
  top_m: 0
  top_m_search: sorted
  top_m_sample: null
  top_m_gain: 0.0
  jumping: false
  skip_alpha: 0.3
  skip_beta: 0.0
  memory_slots: 4
  multi_scale: true
  head:
  - 128
  - 64
training:
  epochs: 20
  patience: 10
  batch: 256
  steps_per_epoch: 16
  focus: 0.4
  other_types: true
  fanout: 3
  sampler: own
  learning_rate: 0.006
  schedule: cosine
  weight_decay: 0.0005
  margin: 0.5
  pointwise: 0.3
  listwise: 1.0
  classification: 0.1
  head_l2: 0.0
  precision: auto
  validation: 0.1
  test: 0.1
seed: 0
hide: []
task: null
values: []
preset: default
encoder: musigain
cluster:
  workers: null
  address: null
  cpus_per_worker: null
  gpus: null
  partitions: null
  check_memory: true
compare:
  against: baselines
  seeds: 3
nightly:
  each: false
  keep: null
  most_loss: 0.2
  change_sources: null
  audit: true
  audit_sources: 1024
  tolerance: 0.05
  snapshot: false

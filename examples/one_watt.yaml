# The fastest KinectFusion within 1 W and 5 cm ATE on a simulated Odroid-XU3.
#
#   tornado-py explore examples/one_watt.yaml --out results/one_watt [--data TUM_FOLDER]
#   tornado-py slam --config results/one_watt/configuration.yaml
version: 1
name: KinectFusion within 1 W and 5 cm
workload: slam
parameters:
  frames: 44
  downsample: [1, 2, 4, 8]
  volume_resolution: [64, 96, 128, 192, 256]
  mu: [0.075, 0.1, 0.2]
  fuse_every: [1, 2, 5, 10]
  icp_iterations: [[10, 5, 4], [4, 3, 3], [2, 2, 2], [10, 5], [4, 3], [6]]
  icp_threshold: [1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2]
warmup: 4
compiler:
  precision: [single, exact]
  boundscheck: [true, false]
boards: odroid-xu3
hardware:
  clusters.big.cores: [0, 2, 4]
  gpu.count: [0, 1]
policies: [powerbudget, energy]
budgets: [0.6, 0.8, 1]
objectives: {fps: max, joules_per_frame: min, ate_m: min}
constraints:
  peak_watts: {max: 1}
  ate_m: {max: 0.05}
  lost_frames: {max: 0}
search:
  evaluations: 80
  baseline: {}  # the default configuration, on the whole board and without a budget

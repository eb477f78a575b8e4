# KinectFusion on a simulated Odroid-XU3 from 1 to 8 W: every policy against Dvfs.
#
#   tornado-py sweep examples/budget_sweep.yaml --out results/budgets [--data TUM_FOLDER]
version: 1
name: KinectFusion on odroid-xu3, from 1 to 8 W
workload: slam
parameters:
  frames: 44
warmup: 4
boards: odroid-xu3
budgets: [1, 2, 3, 4, 5, 6, 7, 8]
policies:
  - dvfs
  - powerbudget
  - performance
  - latency
  - energy
  - {name: deadline, seconds: 0.0333, label: deadline 30 fps}
  - biglittle
  - ondemand
  - met
  - eft
  - etf
objectives: {fps: max, joules_per_frame: min}
constraints:
  over_budget: {max: 0}

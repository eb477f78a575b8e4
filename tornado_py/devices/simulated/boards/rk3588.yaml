# A board with a Rockchip RK3588. The two pairs of A76 cores are treated as one cluster.
#
# [dt]     Linux device trees for the RK3588. Their coefficients leave out leakage.
# [clpeak] A clpeak result published at clehaxze.tw.
# [sbc]    Results in ThomasKaiser/sbc-bench.
version: 1
name: rk3588
base_watts: 1.5  # estimate
host_seconds: 20.0e-6  # estimate
clusters:
  big:
    name: Cortex-A76
    cores: 4  # [dt]
    points:  # [dt]
      [[1200, 0.675], [1416, 0.725], [1608, 0.7625], [1800, 0.85], [2016, 0.925], [2208, 0.9875],
       [2400, 1.0]]
    idle_watts: 0.06  # estimate
    shared_coefficient: 150  # estimate
    coefficient: 416  # [dt]
    ops_per_cycle: 2.6  # estimate
    vector_bits_per_cycle: 256  # estimate
    cache_kib: 3072  # estimate
    gb_per_second: 21.6  # [sbc] memcpy at 10.8, which reads and writes
    launch_seconds: 4.0e-6  # estimate
    switch_seconds: 100.0e-6  # estimate
  little:
    name: Cortex-A55
    cores: 4  # [dt]
    points: [[1008, 0.675], [1200, 0.7125], [1416, 0.7625], [1608, 0.85], [1800, 0.95]]  # [dt]
    idle_watts: 0.03  # estimate
    shared_coefficient: 60  # estimate
    coefficient: 228  # [dt]
    ops_per_cycle: 1.35  # estimate: the A76's, by the ratio of dmips in [dt]
    vector_bits_per_cycle: 96  # estimate
    cache_kib: 3072  # estimate
    gb_per_second: 10  # estimate
    launch_seconds: 8.0e-6  # estimate
    switch_seconds: 100.0e-6  # estimate
gpu:
  name: Mali-G610 MP4
  points:  # [dt]
    [[300, 0.675], [400, 0.675], [500, 0.675], [600, 0.675], [700, 0.7], [800, 0.75], [900, 0.8],
     [1000, 0.85]]
  idle_watts: 0.05  # estimate
  shared_coefficient: 300  # estimate
  coefficient: 2982  # [dt]
  lanes: 235  # [clpeak] 470 GFLOPS at 1000 MHz
  ops_per_cycle: 1  # estimate
  warp: 16  # estimate
  float64_rate: 0  # [clpeak]
  cache_kib: 1024  # estimate
  gb_per_second: 27  # [clpeak]
  launch_seconds: 100.0e-6  # estimate
  switch_seconds: 200.0e-6  # estimate
memory:
  gb_per_second: 27  # [clpeak] the most that was seen
  idle_watts: 0.2  # estimate
  joules_per_gb: 0.05  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 6  # estimate
  time_constant_seconds: 60  # estimate
  throttle_celsius: 85  # estimate
  limit_celsius: 110  # estimate

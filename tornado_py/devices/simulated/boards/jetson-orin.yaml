# NVIDIA Jetson AGX Orin 64 GB. Its three CPU clusters are treated as one. On the real board, `gpu`
# is the device `cuda`.
#
# [dt]    Linux device tree for the Tegra 234, which gives no voltages.
# [forum] One user's stress test, NVIDIA developer forum thread 323456.
# [sbc]   Results in ThomasKaiser/sbc-bench.
version: 1
name: jetson-orin
base_watts: 5  # estimate
host_seconds: 20.0e-6  # estimate
clusters:
  a78:
    name: Cortex-A78AE
    cores: 12  # [dt]
    points:  # every fourth frequency of [dt]; the voltages are an estimate
      [[115.2, 0.6], [422.4, 0.6], [729.6, 0.62], [1036.8, 0.66], [1344, 0.72], [1651.2, 0.8],
       [1958.4, 0.9], [2201.6, 1.0]]
    idle_watts: 0.4  # estimate
    shared_coefficient: 600  # estimate
    coefficient: 510  # estimate, so that all cores draw the 15.2 W of [forum]
    ops_per_cycle: 2.8  # estimate
    vector_bits_per_cycle: 256  # estimate
    cache_kib: 6144  # estimate
    gb_per_second: 60  # estimate; one core copies at 10.6 in [sbc]
    launch_seconds: 5.0e-6  # estimate
    switch_seconds: 100.0e-6  # estimate
gpu:
  name: Ampere, 2048 cores
  points:  # estimate
    [[306, 0.6], [408, 0.6], [510, 0.62], [612, 0.65], [714, 0.69], [816, 0.73], [918, 0.78],
     [1020, 0.83], [1122, 0.89], [1224, 0.95], [1300.5, 1.0]]
  idle_watts: 1.5  # estimate
  shared_coefficient: 4000  # estimate
  coefficient: 26000  # estimate, so that it draws the 40.4 W of [forum]
  lanes: 2048  # estimate, from a quoted 5.3 TFLOPS
  ops_per_cycle: 0.7  # estimate
  warp: 32  # estimate
  float64_rate: 0.016  # estimate
  cache_kib: 4096  # estimate
  gb_per_second: 150  # estimate
  launch_seconds: 20.0e-6  # estimate
  switch_seconds: 200.0e-6  # estimate
memory:
  gb_per_second: 150  # estimate: 75% of the peak
  idle_watts: 0.6  # estimate
  joules_per_gb: 0.04  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 1.1  # estimate
  time_constant_seconds: 90  # estimate
  throttle_celsius: 95  # estimate
  limit_celsius: 105  # estimate

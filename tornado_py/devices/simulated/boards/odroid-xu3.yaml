# Hardkernel Odroid-XU3 (Samsung Exynos 5422). The sum of its four sensed rails, not the wall plug.
#
# [dt]      Linux device trees for the Exynos 5422.
# [partsim] Rail measurements in gabrieleara/PARTSim.
# [armpm]   Rail measurements in kranik/ARMPM_BUILDMODEL.
# [ds3]     Constants in segemena/DS3.
# [clpeak]  Results in krrishnarraj/clpeak.
# [sbc]     Results in ThomasKaiser/sbc-bench.
version: 1
name: odroid-xu3
host_seconds: 50.0e-6  # estimate
clusters:
  big:
    name: Cortex-A15
    cores: 4  # [dt]
    points:  # [dt]
      [[200, 0.9], [300, 0.9], [400, 0.9], [500, 0.9], [600, 0.9], [700, 0.9], [800, 0.9],
       [900, 1.0], [1000, 1.0], [1100, 1.0], [1200, 1.0], [1300, 1.1], [1400, 1.1], [1500, 1.1],
       [1600, 1.25], [1700, 1.25], [1800, 1.2375], [1900, 1.2625], [2000, 1.3125]]
    idle_watts: 0.056  # [partsim] at 200 MHz
    shared_coefficient: 418  # [partsim] 148 when idle, plus what the first core adds beyond 300
    coefficient: 300  # [partsim] one core adds 570; [armpm] a second adds 52.5% of that
    ops_per_cycle: 1.5  # estimate
    vector_bits_per_cycle: 128  # estimate
    cache_kib: 2048  # estimate
    gb_per_second: 4.6  # [sbc] memcpy at 2.3, which reads and writes
    launch_seconds: 10.0e-6  # estimate
    switch_seconds: 150.0e-6  # estimate
  little:
    name: Cortex-A7
    cores: 4  # [dt]
    points:  # [dt]
      [[200, 0.9], [300, 0.9], [400, 1.0], [500, 1.0], [600, 1.0], [700, 1.0], [800, 1.1],
       [900, 1.1], [1000, 1.1], [1100, 1.25], [1200, 1.25], [1300, 1.25], [1400, 1.275]]
    idle_watts: 0.014  # [partsim] at 200 MHz
    shared_coefficient: 46  # [partsim] the slope of the idle rail
    coefficient: 88  # [partsim]
    ops_per_cycle: 0.79  # estimate: the A15's, by the ratio of dmips in [dt]
    vector_bits_per_cycle: 32  # estimate
    cache_kib: 512  # estimate
    gb_per_second: 1.5  # estimate
    launch_seconds: 15.0e-6  # estimate
    switch_seconds: 150.0e-6  # estimate
gpu:
  name: Mali-T628 MP6
  points:  # [dt]
    [[177, 0.8125], [266, 0.8625], [350, 0.9125], [420, 0.9625], [480, 1.0], [543, 1.0375],
     [600, 1.15]]
  idle_watts: 0.12  # [ds3]
  shared_coefficient: 400  # estimate
  coefficient: 2200  # estimate, near the Mali-T860's in its device tree
  lanes: 43  # [clpeak] 34 + 18 GFLOPS at 600 MHz
  ops_per_cycle: 1  # estimate
  warp: 1  # estimate: each thread has its own program counter
  float64_rate: 0.25  # estimate
  cache_kib: 128  # estimate
  gb_per_second: 6.9  # [clpeak]
  launch_seconds: 200.0e-6  # [clpeak]
  switch_seconds: 200.0e-6  # estimate
memory:
  gb_per_second: 8  # estimate: 60% of the peak
  idle_watts: 0.047  # [ds3]
  joules_per_gb: 0.06  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 11  # estimate
  time_constant_seconds: 20  # estimate
  throttle_celsius: 85  # estimate
  limit_celsius: 110  # estimate

# AMD Versal VCK190. Its AI Engines and UltraRAM are left out.
#
# [charm]  Resource totals in arc-research-lab/CHARM.
# [ug1273] AMD UG1273, Versal design guide.
version: 1
name: vck190
base_watts: 4  # estimate
host_seconds: 50.0e-6  # estimate
clusters:
  a72:
    name: Cortex-A72
    cores: 2  # estimate
    points: [[350, 0.8], [467, 0.8], [700, 0.8], [1400, 0.8]]  # estimate
    idle_watts: 0.2  # estimate
    shared_coefficient: 150  # estimate
    coefficient: 436  # estimate: the A72's in the device tree of the RK3399
    ops_per_cycle: 1.8  # estimate
    vector_bits_per_cycle: 128  # estimate
    cache_kib: 1024  # estimate
    gb_per_second: 7  # estimate
    launch_seconds: 8.0e-6  # estimate
    switch_seconds: 500.0e-6  # estimate
fpga:
  name: XCVC1902 fabric
  points: [[100, 0.8], [150, 0.8], [200, 0.8], [300, 0.8]]  # estimate
  idle_watts: 6  # estimate
  shared_coefficient: 3000  # estimate
  coefficient: 110000  # estimate
  luts: 899840  # [charm]
  dsps: 1968  # [charm]
  brams: 967  # [charm]
  hard_float: true  # [ug1273]
  regions: 4  # estimate
  ports: 4  # estimate
  port_bits: 128  # estimate
  most_unroll: 16  # estimate
  miss_cycles: 8  # estimate
  bitstream_mb: 90  # estimate
  reconfigure_mb_per_second: 3200  # estimate
  gb_per_second: 19  # estimate: 75% of the peak
  launch_seconds: 30.0e-6  # estimate
  switch_seconds: 100.0e-6  # estimate
memory:
  gb_per_second: 19  # estimate: 75% of the peak
  idle_watts: 1  # estimate
  joules_per_gb: 0.1  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 1.2  # estimate
  time_constant_seconds: 60  # estimate
  throttle_celsius: 90  # estimate
  limit_celsius: 100  # estimate

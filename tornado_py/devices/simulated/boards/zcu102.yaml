# AMD Zynq UltraScale+ ZCU102, with an FFT unit in a fixed part of its fabric.
#
# [spatial] The ZCU target in stanford-ppl/spatial.
# [ug909]   AMD UG909, Dynamic Function eXchange.
# [ds3]     The FFT accelerator in segemena/DS3.
version: 1
name: zcu102
base_watts: 1.2  # estimate
host_seconds: 80.0e-6  # estimate
clusters:
  a53:
    name: Cortex-A53
    cores: 4  # estimate
    points: [[300, 0.85], [400, 0.85], [600, 0.85], [1200, 0.85]]  # estimate
    idle_watts: 0.15  # estimate
    shared_coefficient: 100  # estimate
    coefficient: 170  # estimate
    ops_per_cycle: 1.0  # estimate
    vector_bits_per_cycle: 64  # estimate
    cache_kib: 1024  # estimate
    gb_per_second: 4.5  # estimate
    launch_seconds: 12.0e-6  # estimate
    switch_seconds: 500.0e-6  # estimate
fpga:
  name: XCZU9EG fabric
  points: [[100, 0.85], [150, 0.85], [200, 0.85], [300, 0.85]]  # estimate
  idle_watts: 0.7  # estimate
  shared_coefficient: 1200  # estimate
  coefficient: 45000  # estimate
  luts: 274080  # [spatial]
  dsps: 2520  # [spatial]
  brams: 912  # [spatial]
  regions: 4  # estimate
  ports: 3  # estimate
  port_bits: 128  # estimate
  most_unroll: 16  # estimate
  miss_cycles: 8  # estimate
  bitstream_mb: 26.5  # estimate
  reconfigure_mb_per_second: 800  # [ug909] the port's peak
  gb_per_second: 13.5  # estimate: 75% of the peak
  launch_seconds: 30.0e-6  # estimate
  switch_seconds: 100.0e-6  # estimate
fft:
  name: FFT accelerator
  points: [[300, 0.85]]  # estimate
  idle_watts: 0.005  # estimate
  coefficient: 421  # [ds3] 0.0913 W, at this estimated point
  elements_per_cycle: 1  # estimate
  gb_per_second: 4.8  # estimate
  launch_seconds: 12.0e-6  # [ds3] its shortest FFT
memory:
  gb_per_second: 13.5  # estimate: 75% of the peak
  idle_watts: 0.5  # estimate
  joules_per_gb: 0.1  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 2.5  # estimate
  time_constant_seconds: 60  # estimate
  throttle_celsius: 90  # estimate
  limit_celsius: 100  # estimate

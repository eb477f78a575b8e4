# Texas Instruments OMAP4430, as on a PandaBoard. No measurement of its power stands behind this.
#
# [dt] Linux device tree for the OMAP443x.
version: 1
name: omap4
base_watts: 0.3  # estimate
host_seconds: 100.0e-6  # estimate
clusters:
  a9:
    name: Cortex-A9
    cores: 2  # [dt]
    points: [[300, 1.025], [600, 1.2], [800, 1.313], [1008, 1.375]]  # [dt]
    idle_watts: 0.04  # estimate
    shared_coefficient: 100  # estimate
    coefficient: 260  # estimate
    ops_per_cycle: 1.0  # estimate
    vector_bits_per_cycle: 64  # estimate
    cache_kib: 1024  # estimate
    gb_per_second: 1.0  # estimate
    launch_seconds: 20.0e-6  # estimate
    switch_seconds: 300.0e-6  # estimate
dsp:
  name: C64x+ fixed-point DSP
  points: [[233, 1.0], [466, 1.2]]  # estimate
  idle_watts: 0.01  # estimate
  coefficient: 300  # estimate
  alu_slots: 4  # estimate
  multiply_slots: 2  # estimate
  memory_slots: 2  # estimate
  float_cycles: 60  # estimate
  scratchpad_kib: 128  # estimate
  dma_seconds: 2.0e-6  # estimate
  miss_cycles: 60  # estimate
  gb_per_second: 0.8  # estimate
  launch_seconds: 150.0e-6  # estimate
  switch_seconds: 300.0e-6  # estimate
memory:
  gb_per_second: 1.6  # estimate
  idle_watts: 0.03  # estimate
  joules_per_gb: 0.12  # estimate
thermal:
  ambient_celsius: 25  # estimate
  kelvin_per_watt: 25  # estimate
  time_constant_seconds: 30  # estimate
  throttle_celsius: 100  # estimate
  limit_celsius: 120  # estimate

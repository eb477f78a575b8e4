# FAST and Harris on 752x480 images: a simulated Jetson Orin's GPU against a VCK190's FPGA.
#
#   tornado-py sweep examples/gpu_against_fpga.yaml --out results/corners [--data EUROC_FOLDER]
version: 1
name: Corner detectors on a GPU and an FPGA
workload: corners
parameters:
  frames: 24
  detector: [fast, harris]
warmup: 2  # the FPGA loads its kernels in the first frame
boards: [jetson-orin, vck190]
policies:
  - {name: fixed, plan: gpu, label: GPU}
  - {name: fixed, plan: fpga, label: FPGA}
exclude:
  - {board: jetson-orin, policy: FPGA}
  - {board: vck190, policy: GPU}

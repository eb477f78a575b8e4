"""What one camera sees of a surface."""

import numpy as np

import tornado_py as tp
from tornado_py.apps.camera import Camera
from tornado_py.apps.kfusion.preprocess import depth_to_vertices, vertices_to_normals


class SurfaceMaps:
    """Depth, vertex and normal maps in the camera's frame.

    Vertices and normals are (3, height, width), so neighbouring pixels load as one SIMD vector.
    """

    def __init__(self, camera: Camera, shape: tuple[int, int]) -> None:
        self.camera = camera
        self.shape = shape
        self.depth = tp.zeros(shape, np.float32)
        self.vertices = tp.zeros((3, *shape), np.float32)
        self.normals = tp.zeros((3, *shape), np.float32)

    def update_from_depth(self) -> None:
        depth_to_vertices(self.depth, self.vertices, self.camera)
        vertices_to_normals(self.vertices, self.normals)

"""KinectFusion (Newcombe et al., ISMAR 2011): dense tracking and mapping from depth images."""

from tornado_py.apps.camera import Camera
from tornado_py.apps.kfusion.config import Config
from tornado_py.apps.kfusion.pipeline import FrameResult, KinectFusion

__all__ = ["Camera", "Config", "FrameResult", "KinectFusion"]

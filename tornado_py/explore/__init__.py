"""Experiments over boards, policies, budgets and parameters, and the configurations they find.

Loading a configuration needs no more than the package does. Running an experiment, which
`campaign` does, needs the extra `explore`.
"""

from tornado_py.explore.configuration import Configuration, load_configuration
from tornado_py.explore.errors import ExperimentError

__all__ = ["Configuration", "ExperimentError", "load_configuration"]

"""Probes map a network to named numbers, and change no weight, mode or random stream."""

from shortcutlab.learners.base import Network, Outputs
from shortcutlab.probes.base import Probe
from shortcutlab.probes.fourier import FourierProbe
from shortcutlab.probes.statistics import CloneProbe, GraftProbe

__all__ = ["CloneProbe", "FourierProbe", "GraftProbe", "Network", "Outputs", "Probe"]

"""Watch and command a running ctrld.

    with ctrld.Client() as rig:
        run = rig.record(2.0, start=rig.set(x=0.5))
        print(run["t"], run["x"])
"""
from .client import Client
from .events import Event
from .library import BadInput, Disconnected, Error, Refused
from .samples import LossWarning, Samples

__all__ = ["BadInput", "Client", "Disconnected", "Error", "Event", "LossWarning", "Refused",
           "Samples"]

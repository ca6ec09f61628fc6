"""Private split inference over a wireless link.

The names below are the public API; docs/reference.md describes them. Each is imported on first
use, so that an edge does not load a station and `--help` loads neither.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0.dev0"

# ONNX Runtime reports on its use to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from pwcmoe.api.bundles import audit_membership as audit_membership
    from pwcmoe.api.bundles import export as export
    from pwcmoe.api.bundles import train as train
    from pwcmoe.api.classifier import Classifier as Classifier
    from pwcmoe.api.classifier import Prepared as Prepared
    from pwcmoe.api.classifier import PreparedFrame as PreparedFrame
    from pwcmoe.api.publishing import publish as publish
    from pwcmoe.api.replier import Replier as Replier
    from pwcmoe.basestation.server import Server as Server
    from pwcmoe.basestation.server import ServerOptions as ServerOptions
    from pwcmoe.basestation.station import Station as Station
    from pwcmoe.bundle.manifest import Manifest as Manifest
    from pwcmoe.channel.cell import CellSettings as CellSettings
    from pwcmoe.channel.live import LiveLink as LiveLink
    from pwcmoe.channel.profile import LinkProfile as LinkProfile
    from pwcmoe.channel.schedulers import Waiting as Waiting
    from pwcmoe.data.records import FileFormat as FileFormat
    from pwcmoe.dp.settings import PrivateTraining as PrivateTraining
    from pwcmoe.dp.settings import RemoteDevices as RemoteDevices
    from pwcmoe.edge.answer import Answer as Answer
    from pwcmoe.edge.options import Options as Options
    from pwcmoe.edge.remote import RemoteStation as RemoteStation
    from pwcmoe.edge.requests import Ranked as Ranked
    from pwcmoe.edge.requests import Request as Request
    from pwcmoe.edge.slots import Slot as Slot
    from pwcmoe.errors import BundleError as BundleError
    from pwcmoe.errors import DetectorError as DetectorError
    from pwcmoe.errors import PwcmoeError as PwcmoeError
    from pwcmoe.errors import QueryError as QueryError
    from pwcmoe.errors import StationRefusedError as StationRefusedError
    from pwcmoe.errors import UpdateError as UpdateError
    from pwcmoe.mask.detector import Finding as Finding
    from pwcmoe.mask.masked import Masked as Masked
    from pwcmoe.mask.policy import Policy as Policy
    from pwcmoe.mask.transcript import Transcript as Transcript
    from pwcmoe.mask.view import PublicView as PublicView
    from pwcmoe.ondevice.suggester import Suggester as Suggester
    from pwcmoe.ondevice.transcriber import Transcriber as Transcriber
    from pwcmoe.pac.ledger import Ledger as Ledger
    from pwcmoe.replies.edge.conversation import Conversation as Conversation
    from pwcmoe.replies.edge.conversation import Reply as Reply
    from pwcmoe.replies.station.writer_options import WriterOptions as WriterOptions
    from pwcmoe.studies.accuracy import evaluate as evaluate
    from pwcmoe.studies.audit.run import audit as audit
    from pwcmoe.studies.capacity import capacity as capacity
    from pwcmoe.studies.paper.report import reproduce as reproduce
    from pwcmoe.studies.report import Report as Report
    from pwcmoe.studies.review.run import review as review
    from pwcmoe.studies.simulate import simulate as simulate
    from pwcmoe.studies.sweep import sweep as sweep
    from pwcmoe.updates.settings import Updates as Updates
    from pwcmoe.wire.security import Security as Security

_MODULES = {
    "api.bundles": "audit_membership export train",
    "api.classifier": "Classifier Prepared PreparedFrame",
    "api.publishing": "publish",
    "api.replier": "Replier",
    "basestation.server": "Server ServerOptions",
    "basestation.station": "Station",
    "bundle.manifest": "Manifest",
    "channel.cell": "CellSettings",
    "channel.live": "LiveLink",
    "channel.profile": "LinkProfile",
    "channel.schedulers": "Waiting",
    "data.records": "FileFormat",
    "dp.settings": "PrivateTraining RemoteDevices",
    "edge.answer": "Answer",
    "edge.requests": "Ranked Request",
    "edge.slots": "Slot",
    "replies.edge.conversation": "Conversation Reply",
    "edge.options": "Options",
    "edge.remote": "RemoteStation",
    "errors": "BundleError DetectorError PwcmoeError QueryError StationRefusedError UpdateError",
    "studies.accuracy": "evaluate",
    "studies.audit.run": "audit",
    "studies.capacity": "capacity",
    "studies.paper.report": "reproduce",
    "studies.report": "Report",
    "studies.review.run": "review",
    "studies.simulate": "simulate",
    "studies.sweep": "sweep",
    "replies.station.writer_options": "WriterOptions",
    "pac.ledger": "Ledger",
    "mask.detector": "Finding",
    "mask.masked": "Masked",
    "mask.policy": "Policy",
    "mask.transcript": "Transcript",
    "mask.view": "PublicView",
    "ondevice.transcriber": "Transcriber",
    "ondevice.suggester": "Suggester",
    "updates.settings": "Updates",
    "wire.security": "Security",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
_EXTRAS = dict.fromkeys(("audit", "capacity", "evaluate", "simulate", "sweep"), "studies") | {
    "reproduce": "train",
    "review": "train",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pwcmoe' has no attribute '{name}'")
        extras = import_module("pwcmoe.extras")
        if name in _EXTRAS and not extras.installed(_EXTRAS[name]):
            # The call is refused and not the import, so that `import *` works in a plain install.
            return lambda *_, **__: extras.require(_EXTRAS[name], f"pwcmoe.{name}")
        try:
            return getattr(import_module(f"pwcmoe.{_HOMES[name]}"), name)
        except ModuleNotFoundError:
            extras.require_whole(f"pwcmoe.{name}")
            raise

    def __dir__() -> list[str]:
        return __all__

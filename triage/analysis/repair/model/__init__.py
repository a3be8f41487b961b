"""Patches from a model. They are nothing more until the gate has passed them."""

from triage.analysis.repair.model.backends import propose
from triage.analysis.repair.model.proposal import ModelProposal, RefusedPatch
from triage.analysis.repair.model.usage import Usage

__all__ = ["ModelProposal", "RefusedPatch", "Usage", "propose"]

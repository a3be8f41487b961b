"""Patches from a model. They are nothing more until the gate has passed them."""

from triage.repair.model.attempt import propose
from triage.repair.model.proposal import Proposal, Refusal
from triage.repair.model.usage import Usage

__all__ = ["Proposal", "Refusal", "Usage", "propose"]

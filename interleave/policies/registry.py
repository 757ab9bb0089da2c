"""Finds a live policy by its name."""

from importlib import import_module

from interleave.errors import unknown
from interleave.evidence.registry import kind_of
from interleave.policies.base import Policy, PolicyFactory, PolicySetup


def policies_for(feedback: str) -> dict[str, PolicyFactory]:
    # Imported on demand: an experiment pays only for its own family.
    family = import_module(f"interleave.policies.{kind_of(feedback).policies}.live")
    return dict(family.POLICIES)


def make_policy(name: str | None, setup: PolicySetup) -> Policy:
    feedback = setup.rules.feedback
    factories = policies_for(feedback)
    name = kind_of(feedback).default_policy if name is None else name
    if name not in factories:
        raise unknown(f"policy for {feedback} feedback:", name, factories)
    return factories[name](setup)

"""The health checks, one module per subject."""

from interleave.evidence.health.checks import Check as Check
from interleave.evidence.health.checks import check_health as check_health
from interleave.evidence.health.checks import withholds_verdict as withholds_verdict

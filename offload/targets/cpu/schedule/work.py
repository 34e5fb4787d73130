"""Moved to `offload.analysis.cost.work`."""

from offload.analysis.cost.work import estimate as estimate

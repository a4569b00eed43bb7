"""The faults, as the validation of a note sees them."""

from org_chaos.faults.registry import FAULTS
from org_chaos.spec.validate import Catalogue

CATALOGUE = Catalogue(FAULTS, gauntlet=("crash", "io-error", "interrupt", "down", "reset", "cut"))

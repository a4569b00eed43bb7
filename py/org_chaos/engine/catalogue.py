"""The faults and checkers, as the validation of a note sees them."""

from org_chaos.checkers.registry import CHECKERS
from org_chaos.faults.registry import FAULTS, GAUNTLET
from org_chaos.spec.validate import Catalogue

CATALOGUE = Catalogue(FAULTS, GAUNTLET, CHECKERS)

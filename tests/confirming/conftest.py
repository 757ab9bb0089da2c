from tests.experiment.conftest import make, now
from tests.verdicts.conftest import open_site, patient, store

__all__ = ["make", "now", "open_site", "patient", "store"]

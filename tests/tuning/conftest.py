from tests.experiment.conftest import advance, make, now, patient

__all__ = ["advance", "make", "now", "patient"]

from tests.verdicts.conftest import open_site, patient, store  # noqa: F401

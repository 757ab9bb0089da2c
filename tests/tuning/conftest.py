from tests.engines.conftest import opensearch_server, solr_server
from tests.experiment.conftest import advance, make, now, patient

__all__ = ["advance", "make", "now", "opensearch_server", "patient", "solr_server"]

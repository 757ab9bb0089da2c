"""Runs the example of docs/tuning.md on an OpenSearch server, and prints its report.

python -m benchmarks.accuracy.tuning_opensearch URL [SEED]
"""

import sys

from testbed.engine_servers import opensearch_films
from testbed.film_tuning import tune_films

if __name__ == "__main__":
    url, *seed = sys.argv[1:]
    with opensearch_films(url) as index:
        print(tune_films(url, index, *map(int, seed)))

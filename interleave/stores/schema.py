"""The tables of a store, in SQL that both databases speak."""

FORMAT_VERSION = 2

# The rows of setups, decisions and controls, but for those that name a user.
STEERING = "type IN ('setup', 'control', 'decision') AND request IS NULL"

# The log and the base are the truth; the rest is kept from them. `{text}` sorts by its bytes, and
# an index that is only `{growing}` at its end need leave no room in its pages.
TABLES = (
    """CREATE TABLE interleave_log (
        experiment {text} NOT NULL, position BIGINT NOT NULL, time BIGINT NOT NULL,
        type {text} NOT NULL, search BIGINT, request {bytes}, body {bytes} NOT NULL,
        PRIMARY KEY (experiment, position) {growing})""",
    "CREATE INDEX interleave_log_by_search ON interleave_log (search)",
    """CREATE INDEX interleave_log_by_user
        ON interleave_log (request, time) WHERE request IS NOT NULL""",
    """CREATE INDEX interleave_log_by_time
        ON interleave_log (experiment, time) {growing} WHERE type = 'search'""",
    f"""CREATE INDEX interleave_log_steering
        ON interleave_log (experiment, position) WHERE {STEERING}""",
    """CREATE TABLE interleave_checkpoints (
        experiment {text}, key {text}, value {bytes} NOT NULL, PRIMARY KEY (experiment, key))""",
    """CREATE TABLE interleave_votes (
        experiment {text}, key {bytes}, value {bytes} NOT NULL,
        PRIMARY KEY (experiment, key)) {clustered}""",
    """CREATE TABLE interleave_margins (
        experiment {text}, key BIGINT, list BIGINT NOT NULL, margin BIGINT NOT NULL,
        searches INTEGER NOT NULL, query {bytes} NOT NULL, owner {bytes},
        PRIMARY KEY (experiment, key)) {clustered}""",
    """CREATE INDEX interleave_best_margins
        ON interleave_margins (list, margin DESC, query) WHERE margin > 0""",
    """CREATE INDEX interleave_worst_margins
        ON interleave_margins (list, margin, query) WHERE margin < 0""",
)

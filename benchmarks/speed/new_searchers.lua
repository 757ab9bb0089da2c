-- For wrk: every request is a new user with a new query and two lists of ten.
local template = '{"query":"query %d","user":"%s-%d","rankings":{'
  .. '"bm25":["d0","d1","d2","d3","d4","d5","d6","d7","d8","d9"],'
  .. '"ltr":["d2","d0","d1","d5","e1","d3","d8","e2","d4","d7"]}}'
local sent, run = 0, ""

function init(arguments) run = arguments[1] end

function request()
  sent = sent + 1
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, template:format(sent, run, sent))
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format("\n%d %d %d %d %d\n", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99),
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end

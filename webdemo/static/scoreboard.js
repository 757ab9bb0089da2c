// The verdict so far, and the controls of the simulated searchers.

import { API, byId, call, experiment, feedback, guarded, meanStars, number, percent, say } from "./common.js";
import { showKnobs } from "./knobs.js";

const SIMULATION = `/demo/simulation/${experiment}`;
const STATUSES = {
  undecided: ["", "○ Undecided"],
  winner: ["good", "✓ Winner found"],
  equivalent: ["info", "= Too close to matter"],
  cycle: ["warn", "↻ No outright winner"],
  invalid: ["bad", "✕ Data cannot be trusted"],
};
const SO_FAR = { winner: "Ahead", equivalent: "Too close to matter", cycle: "No outright winner" };

const form = byId("simulation");
const rents = "rents" in document.body.dataset;
let running = false;

// A ranker's figure, as a share of its bar and in words.
function measure(report, ranker) {
  if (feedback === "ratings") {
    const stars = meanStars(ranker);
    return stars === null ? [0, "–"] : [stars / 5, `${stars.toFixed(1)} ★`];
  }
  const share = feedback === "reward" ? ranker.reward.mean : report.standings.borda[ranker.name];
  return report.events.answered && share !== null ? [share, percent(share)] : [0, "–"];
}

const searches = (report) => report.searches + (report.tuning?.searches ?? 0);

function showReport(report) {
  const { status, text, winners, final, waiting_for: waitingFor } = report.verdict;
  const soFar = winners.length > 0 && !final;
  const [tone, words] = soFar ? ["info", `… ${SO_FAR[status]} so far`] : STATUSES[status];
  byId("status").className = `chip ${tone}`;
  say("status", words);
  const wait = soFar ? ` It is not final yet. ${waitingFor.join(" ")}` : "";
  const { tuning } = report;
  if (tuning) showKnobs(tuning);
  say("verdict", searches(report) ? text + wait : "Nobody has searched yet.");
  say("searches", number(searches(report)));
  say("feedback", number(report.events.answered + (tuning?.answered ?? 0)));
  for (const ranker of report.rankers) {
    const row = byId("standings").querySelector(`[data-ranker="${ranker.name}"]`);
    const [share, words] = measure(report, ranker);
    const won = status === "winner" && winners.includes(ranker.name);
    row.classList.toggle("won", won);
    row.querySelector(".score").textContent = won ? `✓ ${words}` : words;
    row.querySelector(".bar span").style.width = percent(share);
    byId("standings").append(row);
  }
}

function showSimulation(simulation, state, report) {
  running = simulation.running;
  const result = state.confirming ? report.confirmation : report.verdict;
  const decided = !rents && result.status !== "undecided"; // those who rent stay for every step
  // Weights that were tuned for other searchers would say nothing of these.
  const isMistuned = report.tuning?.searches && form.kind.value !== simulation.kind;
  const afresh = Boolean(decided || isMistuned || state.paused || state.promoted);
  say("simulate", running ? "Stop" : afresh ? "Reset and send more" : "Send simulated searchers");
  form.dataset.afresh = afresh;
  form.kind.disabled = running;
  if (running && form.kind.value !== simulation.kind) {
    form.kind.value = simulation.kind;
    describeKind();
  }
  const sent = `${number(simulation.searches)} simulated searches`;
  const ended = simulation.ending && searches(report) ? `${sent}. ${simulation.ending}` : "";
  say("progress", running && !ended ? `${sent} so far…` : ended);
  const stopped = {
    paused: "The experiment is paused, so searches are not counted.",
    confirming: `${state.confirming} is in an A/B test. ${report.confirmation?.text}`,
    promoted: `${state.promoted} is promoted: it answers every search, and none is counted.`,
  };
  say("stopped", stopped[state.status] ?? "");
}

export async function refreshScoreboard() {
  // Asked first, so that a simulation that has ended is never shown beside an older report.
  const simulation = await call(SIMULATION);
  const [report, state] = await Promise.all([call(`${API}/report`), call(`${API}/state`)]);
  showReport(report);
  showSimulation(simulation, state, report);
  return { report, state };
}

async function reset() {
  await call(SIMULATION, { kind: null });
  await call(`${API}/restart`, {});
  await call(`${API}/resume`, {});
  document.dispatchEvent(new Event("demo:reset"));
}

async function toggleSimulation() {
  const kind = running ? null : form.kind.value;
  if (kind) await refreshScoreboard();
  if (kind && form.dataset.afresh === "true") await reset();
  await call(SIMULATION, { kind });
  await refreshScoreboard();
}

const describeKind = () => say("kind-about", form.kind.selectedOptions[0].dataset.about);

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("submit", guarded(toggleSimulation));
form.kind.addEventListener("change", describeKind);
byId("reset").addEventListener("click", guarded(() => reset().then(refreshScoreboard)));
describeKind();

async function poll() {
  if (!document.hidden) {
    await refreshScoreboard().then(() => say("offline", ""), ({ message }) => say("offline", message));
  }
  setTimeout(poll, running ? 400 : 1500);
}
poll();

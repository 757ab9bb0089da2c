// The verdict so far, and the controls of the simulated searchers.

import { API, byId, call, experiment, feedback, guarded, keepQueryInTabs, meanStars, number, percent, say } from "./common.js";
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
let isFirstLook = true;

// What the order goes by: the fewest proven losses, then being ahead of the most rivals.
function standing({ rankers }, ranker) {
  const rivals = rankers.length - 1;
  const words = `${ranker.ahead_of} of ${rivals}`;
  return [ranker.ahead_of / rivals, ranker.loses_to ? `${words}, beaten by ${ranker.loses_to}` : words];
}

function average(ranker) {
  const stars = feedback === "ratings" ? meanStars(ranker) : null;
  if (stars !== null) return `. ${stars.toFixed(1)}\u00a0★ on average`;
  return ranker.reward?.mean == null ? "" : `. ${percent(ranker.reward.mean)} of its pages were clicked`;
}

const searches = (report) => report.searches + (report.tuning?.searches ?? 0);

function showReport(report) {
  const { status, text, winners, final } = report.verdict;
  const soFar = winners.length > 0 && !final;
  const [tone, words] = soFar ? ["info", `… ${SO_FAR[status]} so far`] : STATUSES[status];
  byId("status").className = `chip ${tone}`;
  say("status", words);
  const wait = soFar && report.min_days ? ` A final verdict needs ${report.min_days} days of votes.` : "";
  const { tuning } = report;
  if (tuning) showKnobs(tuning);
  say("verdict", searches(report) ? text + wait : "Nobody has searched yet.");
  say("searches", number(searches(report)));
  say("feedback", number(report.events.answered + (tuning?.answered ?? 0)));
  for (const ranker of report.rankers) {
    const row = byId("standings").querySelector(`[data-ranker="${ranker.name}"]`);
    const [share, words] = report.events.answered ? standing(report, ranker) : [0, "–"];
    const won = status === "winner" && winners.includes(ranker.name);
    row.classList.toggle("won", won);
    row.querySelector(".score").textContent = won ? `✓ ${words}` : words;
    row.querySelector(".average").textContent = average(ranker);
    row.querySelector(".bar span").style.width = percent(share);
    byId("standings").append(row);
  }
}

function showSimulation(simulation, state, report) {
  running = simulation.running;
  if (simulation.kind && (running || isFirstLook)) {
    form.kind.value = simulation.kind;
    describeKind();
  }
  isFirstLook = false;
  const result = state.confirming ? report.confirmation : report.verdict;
  const decided = !rents && result.status !== "undecided"; // those who rent stay for every step
  // Weights that were tuned for other searchers would say nothing of these.
  const isMistuned = report.tuning?.searches && form.kind.value !== simulation.kind;
  const afresh = Boolean(decided || isMistuned || state.paused || state.promoted);
  say("simulate", running ? "Stop" : afresh ? "Reset and send more" : "Send simulated searchers");
  form.dataset.afresh = afresh;
  form.kind.disabled = running;
  const sent = `${number(simulation.searches)} simulated searches`;
  const ended = simulation.ending && searches(report) ? `${sent}. ${simulation.ending}` : "";
  say("progress", running && !ended ? `${sent} so far…` : ended);
  const stopped = {
    paused: "The experiment is paused, so searches are not counted.",
    confirming: `A/B test: ${report.confirmation?.text}`,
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
  document.dispatchEvent(new CustomEvent("demo:state", { detail: state }));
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
form.kind.addEventListener("change", () => {
  isFirstLook = false;
  describeKind();
});
byId("reset").addEventListener("click", guarded(() => reset().then(refreshScoreboard)));
describeKind();
keepQueryInTabs();

async function poll() {
  if (!document.hidden) {
    await refreshScoreboard().then(() => say("offline", ""), ({ message }) => say("offline", message));
  }
  setTimeout(poll, running ? 400 : 1500);
}
poll();

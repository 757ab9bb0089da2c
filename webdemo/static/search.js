// The film search. It uses the HTTP API as any site would; /interleave.js reports the clicks.

import { API, byId, call, element, guarded, keepQueryInTabs, number, say } from "./common.js";
import { conceal, reveal, uncover } from "./reveal.js";
import { refreshScoreboard } from "./scoreboard.js";

const MOST_ACTORS = 12;

const box = byId("search").q;
const stars = [...document.querySelectorAll("#stars button")];
const visit = (sessionStorage.visit ??= Math.random().toString(36).slice(2));
let page = null;
let latestSearch = 0;

const revealing = () => byId("reveal").ariaPressed === "true";

function filmRow(film) {
  const facts = [film.directors.slice(0, 2).join(", "), film.genres.slice(0, 3).join(", ")];
  const oscars = film.oscars > 0 && `${film.oscars} ${film.oscars > 1 ? "Oscars" : "Oscar"}`;
  const poster = element("span", "poster", film.title.replace(/^(The|An?) /, "").match(/[\p{L}\d]/u)?.[0]);
  poster.style.setProperty("--hue", (Number(film.id.slice(1)) * 47) % 360);
  poster.ariaHidden = true;
  const summary = element("summary", "", poster, element("span", "",
    element("b", "", film.title), ` ${film.year ?? ""} `, oscars && element("span", "chip warn", oscars),
    element("span", "quiet", facts.filter(Boolean).join(" · ")),
  ));
  summary.dataset.interleaveDoc = film.id;
  const more = [
    film.cast.length && `With ${film.cast.slice(0, MOST_ACTORS).join(", ")}${film.cast.length > MOST_ACTORS ? " and others" : ""}.`,
    film.countries.length && `From ${film.countries.join(", ")}.`,
    film.minutes && `${film.minutes} minutes.`,
    film.reviews && film.critics_percent !== null && `${film.critics_percent}% of ${film.reviews} critics liked it.`,
  ];
  const about = element("p", "quiet", more.filter(Boolean).join(" ") || "Nothing more is known of this film.");
  return element("li", "", element("details", "", summary, about));
}

function showStars(score) {
  for (const star of stars) {
    star.textContent = star.value <= score ? "★" : "☆";
    star.ariaPressed = Number(star.value) === score;
  }
}

async function search(query) {
  const turn = ++latestSearch;
  // A real site sends its user's id. Here each new query is a new voter, so that one visitor can
  // cast many votes, while a reload still shows the same page.
  const reply = await call(`${API}/search`, { query, user: `${visit} ${query}` });
  if (turn !== latestSearch) return;
  const titles = new Map(reply.results.map((film) => [film.id, film.title]));
  const shown = (page = { id: reply.id, titles, before: refreshScoreboard() });
  conceal();
  showStars(0);
  byId("outdated").hidden = true;
  byId("results").dataset.interleaveSearch = reply.id;
  byId("results").replaceChildren(...reply.results.map(filmRow));
  const found = `${number(reply.total)} ${reply.total === 1 ? "film" : "films"}`;
  say("found", titles.size ? `${found} for “${query}”` : `No films for “${query}”`);
  byId("why-none").hidden = titles.size > 0;
  byId("welcome").hidden = true;
  byId("page").hidden = false;
  await recall(shown);
  if (revealing()) await update();
}

// A reload or Back brings the same search, which may have its feedback already.
async function recall(shown) {
  const { state } = await shown.before;
  if (state.status !== "running" || state.traffic < 1) return;
  const { search: logged, feedback } = await call(`${API}/searches/${shown.id}`);
  shown.run = logged.run ?? 1;
  const rating = feedback.findLast(({ type }) => type === "rating");
  shown.isRepeat = !shown.isAnswered && feedback.some(({ type }) => type !== "shown");
  if (shown === page && rating && !shown.isAnswered) showStars(rating.score);
}

function markIfOutdated({ detail: state }) {
  if (!(page?.run < state.run)) return;
  page.isOutdated = true;
  byId("outdated").hidden = false;
  conceal();
}

async function update() {
  const shown = page;
  const { report } = await refreshScoreboard();
  if (!revealing() || !shown) return;
  const explained = await uncover(shown);
  if (shown === page && revealing()) reveal(shown, explained, report);
}

function clear() {
  latestSearch++;
  page = null;
  byId("page").hidden = true;
  byId("welcome").hidden = false;
}

// The address holds the query, so that reloading and going back work.
function followAddress() {
  box.value = new URLSearchParams(location.search).get("q")?.slice(0, box.maxLength) ?? "";
  keepQueryInTabs();
  return box.value ? search(box.value) : clear();
}

function go(query) {
  const address = new URL(location);
  address.searchParams.set("q", query.trim());
  history.pushState(null, "", address);
  return followAddress();
}

byId("search").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("submit", guarded(() => go(box.value)));
for (const example of document.querySelectorAll(".examples button")) {
  example.addEventListener("click", guarded(() => go(example.textContent)));
}
for (const star of stars) {
  star.addEventListener("click", guarded(async () => {
    const score = Number(star.value);
    page.isAnswered = true;
    await call(`${API}/events`, { type: "rating", search: page.id, score });
    showStars(score);
    await update();
  }));
}
byId("reveal").addEventListener("click", guarded(() => {
  byId("reveal").ariaPressed = !revealing();
  return revealing() ? update() : conceal();
}));
document.addEventListener("interleave:sent", guarded(({ detail }) => page && detail.type === "click" && update()));
byId("results").addEventListener("click", () => (page.isAnswered = true));
byId("again").addEventListener("click", guarded(followAddress));
document.addEventListener("demo:state", markIfOutdated);
document.addEventListener("demo:reset", () => go(""));
addEventListener("popstate", guarded(followAddress));
guarded(followAddress)();

// Shows what lay behind a page: the rankers' own lists, the coins, and what the feedback did.

import { API, byId, call, element, feedback, meanStars, percent } from "./common.js";

const points = (value) => `${Number(value.toPrecision(2))} points`.replace(/^1 points/, "1 point");
const clicks = (events) => [...new Set(events.filter(({ type }) => type === "click").map(({ doc }) => doc))];

function badge(search, ranker) {
  const side = "ab"[search.rankers.indexOf(ranker)];
  return element("span", `team ${side}`, search.rankers.length > 1 && element("i", "", side.toUpperCase()), ranker);
}

export function conceal() {
  for (const id of ["moves", "list-a", "list-b"]) byId(id).hidden = true;
  for (const note of document.querySelectorAll(".draft, .coin")) note.remove();
  for (const row of byId("results").children) row.classList.remove("a", "b");
  byId("lists").className = "";
}

// What the service knows of a page. The log holds only ids, so the titles come from a preview.
export async function uncover(page) {
  const { report, state } = await page.before;
  page.isInTest = state.status === "confirming";
  if (state.status !== "running" || page.isOutdated) return null;
  page.reportBefore = report;
  const explained = await call(`${API}/searches/${page.id}`);
  const { rankers, query } = explained.search;
  if (rankers.length > 1 && !page.previewed) {
    const { fields } = await call(`${API}/preview`, { query, rankers });
    for (const [id, film] of Object.entries(fields)) page.titles.set(id, film.title);
    page.previewed = true;
  }
  return explained;
}

export function reveal(page, explained, report) {
  conceal();
  byId("moves").hidden = false;
  if (page.isOutdated) {
    byId("moves").replaceChildren("This page is from before the restart, so it counts for nothing now.");
  } else if (!explained) {
    byId("moves").replaceChildren(page.isInTest
      ? "This page is from one ranker alone, and counts for the A/B test on the dashboard."
      : "This page was served outside the experiment, so it counts for nothing.");
  } else if (explained.search.rankers.length > 1) {
    showDraft(page, explained);
    byId("moves").replaceChildren(...duelMoves(page, explained, report));
  } else {
    byId("moves").replaceChildren(...soloMoves(page, explained, report));
  }
}

function showDraft(page, { search, feedback: events }) {
  byId("lists").className = "revealed";
  search.rankers.forEach((ranker, side) => {
    const rows = search.rankings[ranker].map((doc) => {
      const drafted = search.teams[search.docs.indexOf(doc)] === ranker;
      return element("li", drafted ? "drafted" : "", page.titles.get(doc), drafted && "\u00a0✓");
    });
    const list = byId(`list-${"ab"[side]}`);
    list.replaceChildren(
      element("h3", "", badge(search, ranker)),
      element("p", "quiet", rows.length ? "Its own list (✓ earns it points)" : "It found nothing."),
      element("ol", "", ...rows),
    );
    list.hidden = false;
  });
  let lead = 0;
  [...byId("results").children].forEach((row, place) => {
    const { team, worth, covered } = credit(search, place);
    if (!team) return row.append(element("p", "draft", "Both rankers value it alike: no points"));
    const side = search.rankers.indexOf(team);
    row.classList.add("ab"[side]);
    const clicked = clicks(events).includes(search.docs[place]);
    const gain = clicked ? element("b", "", ` gained ${points(worth)} from your click`) : ` gains ${points(worth)} if clicked`;
    row.append(element("p", "draft", badge(search, team), gain, covered && ", as the other list had run out"));
    if (covered) return;
    // The points of a block's results cancel out, so a new one begins where the last is even.
    if (Math.abs(lead) < 0.02) {
      lead = 0;
      row.prepend(element("p", "coin", `A shuffled block, in which ${"AB"[side]} goes first`));
    }
    lead += side ? -worth : worth;
  });
}

// Whom a click on a result favours, by how much, and whether that is for a longer list.
function credit(search, place) {
  const [team, doc] = [search.teams[place], search.docs[place]];
  if (team || search.coins || !search.short) {
    return { team, worth: search.weights[place], covered: Boolean(search.coverage?.[place].some(Boolean)) };
  }
  const [longer, shorter] = search.rankers.toSorted((a, b) => search.rankings[b].length - search.rankings[a].length);
  const [more, fewer] = [search.rankings[longer], search.rankings[shorter]];
  return { team: more.length > fewer.length && !fewer.includes(doc) ? longer : null, worth: 1, covered: true };
}

function duelMoves(page, { search, feedback: events, margins }, report) {
  const [a, b] = search.rankers;
  const moves = clicks(events).map((doc) => {
    const { team, worth } = credit(search, search.docs.indexOf(doc));
    const effect = team ? [`${points(worth)} to `, badge(search, team)] : ["no points"];
    return element("li", "", `You clicked “${page.titles.get(doc)}”: `, ...effect);
  });
  const intro = element("h3", "", "This page mixes ", badge(search, a), " and ", badge(search, b));
  if (!search.docs.some((_, place) => credit(search, place).team)) {
    return [intro, element("p", "", "No result here sets one ranker against the other, so the page is a tie. Try another query.")];
  }
  if (!moves.length) {
    const hint = "Click a film to see the score move. The more the two disagree about it, the more it is worth.";
    return [intro, element("p", "quiet", hint)];
  }
  const ahead = margins[a] < 0 ? b : a;
  const preference = ({ pairs }) => {
    const share = pairs.find((pair) => pair.a === a && pair.b === b).preference ?? 0.5;
    return percent(ahead === a ? share : 1 - share);
  };
  const vote = margins[a]
    ? `${ahead} wins this page by ${points(margins[ahead])}${margins[ahead] === 2 ? ", the most that one vote can give" : ""}.`
    : "This page is a tie.";
  const total = ` Over all their duels, the preference for ${ahead} ${change(preference, page, report)}.`;
  return [intro, element("ul", "", ...moves), element("p", "", element("b", "", vote), total)];
}

function soloMoves(page, { search, feedback: events }, report) {
  const [name] = search.rankers;
  const own = ({ rankers }) => rankers.find((ranker) => ranker.name === name);
  const intro = element("h3", "", "This whole page came from ", badge(search, name));
  if (feedback === "clicks") {
    return [intro, element("p", "", "Its rivals are not answering, so this page compares nothing.")];
  }
  const rating = events.findLast(({ type }) => type === "rating");
  let move = feedback === "ratings" ? "Rate the page to see its score move." : "Click a film to see its score move.";
  if (rating) {
    const stars = (each) => meanStars(own(each))?.toFixed(2);
    move = `You gave it ${rating.score} of 5 stars. Its average rating ${change(stars, page, report)}.`;
  } else if (feedback === "reward" && clicks(events).length) {
    const rate = (each) => `${(100 * (own(each).reward.mean ?? 0)).toFixed(1)}%`;
    move = `Your click earned it a reward of 1. Its share of clicked pages ${change(rate, page, report)}.`;
  }
  const odds = `Its chance to be picked was ${percent(search.chance)}. Rankers that do well are picked more often.`;
  return [intro, element("p", "quiet", odds), element("p", "", move)];
}

function change(read, page, report) {
  const [before, now] = [read(page.reportBefore), read(report)];
  if (before === undefined || page.isRepeat) return `is now ${now}`;
  return before === now ? `stays at ${now}` : `went from ${before} to ${now}`;
}

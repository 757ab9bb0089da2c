// Keeps a dashboard page current: fetches it again and swaps in the sections that changed.

const SHORTEST_WAIT_MS = 2000;
const REST_PER_MS_OF_WORK = 20; // a large report is asked for less often
const FOCUSABLE = "a, button, summary, [tabindex]";

const main = document.querySelector("main");
const sections = (root) => [...root.querySelectorAll("section[id]")];
const markup = (root) => new Map(sections(root).map((each) => [each.id, each.outerHTML]));
let shown = markup(main);
let updated = new Date();

// Notes what the reader did to a section, and returns a function that does it to its successor.
function remember(section) {
  const all = (selector) => document.querySelectorAll(`#${section.id} :is(${selector})`);
  const opened = new Map([...all("details")].map((each) => [each.dataset.name, each.open]));
  const scrolled = all(".scroll")[0]?.scrollLeft;
  const focused = [...all(FOCUSABLE)].indexOf(document.activeElement);
  return () => {
    for (const each of all("details")) each.open = opened.get(each.dataset.name) ?? each.open;
    for (const each of all(".scroll")) each.scrollLeft = scrolled;
    all(FOCUSABLE)[focused]?.focus({ preventScroll: true });
  };
}

async function show(html) {
  const parsed = new DOMParser().parseFromString(html, "text/html");
  const page = document.importNode(parsed.querySelector("main"), true);
  const latest = markup(page);
  // Charts are fetched ahead of the swap, so that they do not blink.
  const charts = [...page.querySelectorAll("img")];
  await Promise.allSettled(charts.map(({ src }) => Object.assign(new Image(), { src }).decode()));
  const changed = sections(page).filter(({ id }) => latest.get(id) !== shown.get(id));
  const restorers = sections(main).map(remember);
  if (String([...latest.keys()]) === String([...shown.keys()])) {
    for (const section of changed) document.getElementById(section.id).replaceWith(section);
  } else {
    main.replaceChildren(...page.children);
  }
  for (const restore of restorers) restore();
  shown = latest;
}

function warn(text) {
  const notice = document.getElementById("stale");
  notice.textContent = text;
  notice.hidden = !text;
}

async function refresh() {
  let took = 0;
  if (!document.hidden) {
    const start = performance.now();
    try {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
      if (reply.status === 401) return warn("You are signed out. Reload the page to sign in.");
      if (!reply.ok) throw new Error(reply.statusText);
      const html = await reply.text();
      took = performance.now() - start;
      await show(html);
      updated = new Date();
      warn("");
    } catch {
      const since = updated.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
      warn(`The service is not answering, so these figures from ${since} may be out of date. Trying again…`);
    }
  }
  setTimeout(refresh, Math.max(SHORTEST_WAIT_MS, Math.min(took * REST_PER_MS_OF_WORK, 15_000)));
}

setTimeout(refresh, SHORTEST_WAIT_MS);

addEventListener("click", ({ target }) => {
  const menu = document.querySelector(".menu[open]");
  if (menu && !menu.firstElementChild.contains(target)) menu.open = false;
});
addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (!menu || key !== "Escape") return;
  menu.open = false;
  menu.firstElementChild.focus();
});

// What the demo's scripts share.

export const { experiment, feedback } = document.body.dataset;
export const API = `/v1/experiments/${experiment}`;

export const byId = (id) => document.getElementById(id);
export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;

// Strings among the children become text, never markup. Empty ones are left out.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// Leaves unchanged text alone, so that a screen reader does not repeat it.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

// A GET, or with a body a POST.
export async function call(address, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const reply = await fetch(address, body && { ...post, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The demo is not answering. Start it again with: interleave demo");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

// Wraps a handler so that its failure shows on the page.
export const guarded = (handler) => async (event) => {
  try {
    await handler(event);
    say("problem", "");
  } catch (error) {
    say("problem", error.message);
  }
};

export function keepQueryInTabs() {
  const query = new URLSearchParams(location.search).get("q");
  for (const tab of document.querySelectorAll(".modes a")) {
    const address = new URL(tab.href);
    if (query) address.searchParams.set("q", query);
    else address.searchParams.delete("q");
    tab.href = address;
  }
}

export function meanStars({ ratings }) {
  const count = ratings.reduce((sum, each) => sum + each);
  return count ? ratings.reduce((sum, each, level) => sum + each * (level + 1), 0) / count : null;
}

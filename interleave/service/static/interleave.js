// Reports clicks on search results to the interleave service that served this file.
//
//   <ol data-interleave-experiment="home" data-interleave-search="SEARCH_ID">
//     <li data-interleave-doc="sku-9"><a href="…">…</a>
//       <button data-interleave-action="add_to_cart">Add</button></li>
//   </ol>
(() => {
  "use strict";
  if (window.interleave?.send) return;
  const api = new URL("v1/experiments/", document.currentScript.src);
  const RETRY_DELAYS_MS = [1000, 3000, 10000];
  const SETTLE_MS = 1000;
  const MAX_BYTES = 65536; // what the service takes without the token
  const MAX_KEEPALIVE_BYTES = 16384; // a page's requests of that kind share 64 KiB, and clicks need it

  // Two events, or lists of them, that together say the same; null if it cannot be divided.
  function halves(event) {
    const items = Array.isArray(event) ? event : event.docs;
    if (!(items?.length > 1)) return items === event ? event : null;
    const middle = items.length >> 1;
    return [items.slice(0, middle), items.slice(middle)].map((docs) => (items === event ? docs : { ...event, docs }));
  }

  // A plain-text body needs no preflight, and keepalive lets the request outlive the page.
  async function send(experiment, event, attempt = 0) {
    const url = new URL(`${encodeURIComponent(experiment)}/events`, api);
    const body = JSON.stringify(event);
    const { size } = new Blob([body]);
    if (size > MAX_BYTES) {
      const parts = halves(event);
      if (!parts) console.warn(`interleave: an event holds at most ${MAX_BYTES} bytes`);
      return Boolean(parts) && (await Promise.all(parts.map((part) => send(experiment, part)))).every(Boolean);
    }
    const options = { method: "POST", body, keepalive: size <= MAX_KEEPALIVE_BYTES, credentials: "omit" };
    const response = await fetch(url, options).catch(() => null);
    if (response?.ok) {
      document.dispatchEvent(new CustomEvent("interleave:sent", { detail: { experiment, ...event } }));
      return true;
    }
    if (response?.status < 500 || attempt === RETRY_DELAYS_MS.length) {
      console.warn("interleave:", response ? await response.text() : `${url} is out of reach, or allowed_origins lacks this site`);
      return false;
    }
    await new Promise((resume) => setTimeout(resume, RETRY_DELAYS_MS[attempt]));
    return send(experiment, event, attempt + 1);
  }

  function nearest(element, name) {
    return element.closest(`[data-interleave-${name}]`)?.getAttribute(`data-interleave-${name}`);
  }

  function resultAt(element) {
    const [experiment, search, doc] = ["experiment", "search", "doc"].map((name) => nearest(element, name));
    return experiment && search && doc ? { experiment, search, doc } : null;
  }

  function reportClick(event) {
    if (event.type === "auxclick" && event.button !== 1) return;
    const element = event.composedPath().find((node) => node instanceof Element && resultAt(node));
    if (!element || element.closest("[data-interleave-ignore]")) return;
    const { experiment, search, doc } = resultAt(element);
    const action = nearest(element, "action");
    send(experiment, { type: "click", search, doc, ...(action && { action }) });
  }

  // Telling what is really on the page lets the report notice a site that drops results.
  const displayed = new Map();
  let timer = null;

  function reportShown() {
    timer = null;
    const changed = new Set();
    for (const element of document.querySelectorAll("[data-interleave-doc]")) {
      const result = element.getClientRects().length && resultAt(element);
      if (!result) continue;
      if (!displayed.has(result.search)) displayed.set(result.search, { ...result, docs: new Set() });
      const page = displayed.get(result.search);
      if (!page.docs.has(result.doc)) changed.add(page);
      page.docs.add(result.doc);
    }
    for (const { experiment, search, docs } of changed) {
      send(experiment, { type: "shown", search, docs: [...docs].slice(0, 1000) });
    }
  }

  function scheduleShown() {
    timer ??= setTimeout(reportShown, SETTLE_MS);
  }

  // Capturing sees a click even if the site stops it from bubbling.
  addEventListener("click", reportClick, true);
  addEventListener("auxclick", reportClick, true);
  addEventListener("pagehide", reportShown);
  new MutationObserver(scheduleShown).observe(document, { childList: true, subtree: true });
  scheduleShown();
  window.interleave = { send };
})();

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
  const DOUBLE_CLICK_MS = 500;
  const DRAG_PIXELS = 4;
  const MAX_BYTES = 65536; // what the service takes without the token
  const MAX_KEEPALIVE_BYTES = 16384; // a page's requests of that kind share 64 KiB, and clicks need it
  const MAX_STORED_CHARACTERS = 500000; // a tenth of the site's storage
  const MAX_STORED_MS = 24 * 3600 * 1000;
  const PREFIX = `interleave ${api} `;
  const CONTROLS = "a[href], button, input, label, select, summary, [data-interleave-action]";

  // Two events, or lists of them, that together say the same; null if it cannot be divided.
  function halves(event) {
    const items = Array.isArray(event) ? event : event.docs;
    if (!(items?.length > 1)) return items === event ? event : null;
    const middle = items.length >> 1;
    return [items.slice(0, middle), items.slice(middle)].map((docs) => (items === event ? docs : { ...event, docs }));
  }

  // True if the service took the event, false if it never will, and null if it may later.
  async function post(experiment, event) {
    const url = new URL(`${encodeURIComponent(experiment)}/events`, api);
    const body = JSON.stringify(event);
    const { size } = new Blob([body]);
    const parts = size > MAX_BYTES && halves(event);
    if (parts) {
      const outcomes = await Promise.all(parts.map((part) => post(experiment, part)));
      return outcomes.includes(null) ? null : outcomes.every(Boolean);
    }
    // A plain-text body needs no preflight, and keepalive lets the request outlive the page.
    const options = { method: "POST", body, keepalive: size <= MAX_KEEPALIVE_BYTES, credentials: "omit" };
    const response = await fetch(url, options).catch(() => null);
    if (response?.ok) return true;
    const reason = await response?.text().catch(() => response.status);
    console.warn("interleave:", reason ?? `${url} is out of reach, or allowed_origins lacks this site`);
    const isRefused = response?.status < 500 && ![408, 429].includes(response.status);
    return isRefused || size > MAX_BYTES ? false : null;
  }

  // An event stays in localStorage until the service answers, so that a later page can send it.
  // The service logs a repeat only once.
  const sending = new Map();
  const retries = new EventTarget();

  function withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      return null; // it is full, or the user has blocked it
    }
  }

  const storedKeys = () => withStorage(Object.keys)?.filter((key) => key.startsWith(PREFIX)) ?? [];
  const stored = (key) => withStorage((storage) => storage.getItem(key));

  // A newer event of the same key replaces the older, which a retry must not bring back.
  function send(experiment, event) {
    const subjects = [event].flat().map(({ type, search, doc, action }) => [type, search, doc, action]);
    const key = PREFIX + JSON.stringify([experiment, subjects]);
    const entry = JSON.stringify({ experiment, event, expires: Date.now() + MAX_STORED_MS });
    withStorage((storage) => {
      storage.removeItem(key);
      if (storedKeys().map(stored).join("").length + entry.length <= MAX_STORED_CHARACTERS) storage.setItem(key, entry);
    });
    return deliver(key, entry).then(Boolean);
  }

  async function deliver(key, entry) {
    const delivery = JSON.parse(entry);
    const { experiment, event, expires } = delivery;
    sending.set(key, delivery);
    let outcome = Date.now() < expires && (await post(experiment, event));
    for (const delay of RETRY_DELAYS_MS) {
      if (outcome !== null) break;
      await new Promise((resume) => {
        setTimeout(resume, delay);
        retries.addEventListener("now", resume, { once: true });
      });
      if (sending.get(key) !== delivery) return null;
      outcome = await post(experiment, event);
    }
    if (sending.get(key) === delivery) sending.delete(key);
    if (outcome !== null && stored(key) === entry) localStorage.removeItem(key);
    if (outcome) document.dispatchEvent(new CustomEvent("interleave:sent", { detail: { experiment, ...event } }));
    return outcome;
  }

  // One at a time, so that a service in trouble is not flooded.
  async function sendStored() {
    for (const key of storedKeys()) {
      const entry = !sending.has(key) && stored(key);
      if (entry && (await deliver(key, entry)) === null) return;
    }
  }

  // The element and those around it as they are displayed, through slots and shadow roots.
  function ancestry(element) {
    const path = [];
    for (let node = element; node; node = node.assignedSlot ?? node.parentElement ?? node.parentNode?.host) {
      if (node instanceof Element) path.push(node);
    }
    return path;
  }

  function marksOn(path) {
    const nearest = (name) => path.find((node) => node.hasAttribute(name))?.getAttribute(name);
    const names = ["experiment", "search", "doc", "action", "ignore"];
    const marks = Object.fromEntries(names.map((name) => [name, nearest(`data-interleave-${name}`)]));
    return marks.experiment && marks.search && marks.doc ? marks : null;
  }

  let press = null;
  let heldClick = null;

  function notePress(event) {
    press = { x: event.clientX, y: event.clientY, selected: String(getSelection()) };
    if (event.detail > 1) heldClick = null;
  }

  function selectsText(event, isControl) {
    const selected = String(getSelection());
    if (!selected || !event.detail || !press) return false;
    const dragged = Math.hypot(event.clientX - press.x, event.clientY - press.y) > DRAG_PIXELS;
    return isControl ? dragged && selected !== press.selected : dragged || event.detail > 1;
  }

  function sendHeldClick() {
    if (heldClick) send(...heldClick);
    heldClick = null;
  }

  function reportClick(event) {
    const path = ancestry(event.composedPath()[0]);
    const marks = marksOn(path);
    if (!marks || marks.ignore !== undefined) return;
    const { experiment, search, doc, action } = marks;
    const isWithin = (selector) => path.some((node) => node.matches(selector));
    const looksClickable = getComputedStyle(path[0]).cursor === "pointer";
    const isControl = looksClickable || isWithin(CONTROLS);
    // The middle button opens links. It presses no button, and elsewhere it scrolls.
    const opens = event.button === 1 && (isWithin("a[href]") || (looksClickable && !action));
    if (event.type === "auxclick" ? !opens : selectsText(event, isControl)) return;
    sendHeldClick();
    // A click on plain text may be the first of two that select a word.
    const click = (heldClick = [experiment, { type: "click", search, doc, ...(action && { action }) }]);
    if (isControl || !event.detail) sendHeldClick();
    else setTimeout(() => heldClick === click && sendHeldClick(), DOUBLE_CLICK_MS);
  }

  // Telling what is really on the page lets the report notice a site that drops results.
  const displayed = new Map();
  const observer = new MutationObserver(scheduleShown);
  let timer = null;

  // Also watches each root that it enters, since no observer sees into a shadow root from outside.
  function* resultsIn(root) {
    observer.observe(root, { attributes: true, childList: true, subtree: true });
    for (const element of root.querySelectorAll("*")) {
      if (element.hasAttribute("data-interleave-doc")) yield element;
      if (element.shadowRoot) yield* resultsIn(element.shadowRoot);
    }
  }

  // With `display: contents`, only an element's children have boxes.
  function isDisplayed(element) {
    const children = element.assignedElements?.() ?? (element.shadowRoot ?? element).children;
    return element.getClientRects().length > 0 || [...children].some(isDisplayed);
  }

  function reportShown() {
    timer = null;
    const changed = new Set();
    for (const element of resultsIn(document)) {
      const result = isDisplayed(element) && marksOn(ancestry(element));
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
  addEventListener("mousedown", notePress, true);
  addEventListener("click", reportClick, true);
  addEventListener("auxclick", reportClick, true);
  addEventListener("pagehide", () => {
    sendHeldClick();
    reportShown();
    retries.dispatchEvent(new Event("now"));
  });
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    sending.clear(); // after Back, Firefox may never answer the requests that were under way
    sendStored();
  });
  addEventListener("online", sendStored);
  scheduleShown();
  sendStored();
  window.interleave = { send };
})();

// Where each weight of the tuned ranker stands within its range.

import { byId, element, say } from "./common.js";

function place({ low, high, scale }, value) {
  const on = scale === "log" ? Math.log : Number;
  return `${(100 * (on(value) - on(low))) / (on(high) - on(low))}%`;
}

function row(knob) {
  const [start, now] = [element("i", "start"), element("i", "now")];
  start.style.left = place(knob, knob.start);
  now.style.left = place(knob, knob.value);
  const note = [knob.matters ? "matters" : "not shown to matter", knob.edge && `at the ${knob.edge} edge`];
  return element("li", "",
    element("b", "", knob.name),
    element("span", "dial", start, now),
    element("span", "score", `${knob.start} → `, element("b", "", `${+knob.value.toPrecision(2)}`)),
    element("small", "quiet", note.filter(Boolean).join(", ")),
  );
}

export function showKnobs({ text, findings }) {
  say("tuning", text);
  byId("knobs").replaceChildren(...findings.toSorted((a, b) => a.name.localeCompare(b.name)).map(row));
}

"use strict";
// The filter. It shows each match once, so the total that it gives is the number of rows in view.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = byId("filters");
const controls = all("input, select", form);
const chosen = (id) => (byId(id)?.value ?? "").trim();
const union = (bits) => bits.reduce((sum, one) => sum | one, 0n);
const OUR_LABELS = "dt, time, .tag, .tags, .label";
const MOST_OBJECTS = 25;

function say(name, ...values) {
  const forms = byId("words").dataset[name].split("|");
  const sentence = forms.at(values[0] === 1 ? 0 : -1);
  return sentence.replace(/%(\d)/g, (_, place) => values[place - 1].toLocaleString("en"));
}

function textOf(node, without = OUR_LABELS) {
  if (node.nodeType === Node.TEXT_NODE) return node.data.toLowerCase();
  return node.matches(without) ? "" : [...node.childNodes].map((child) => textOf(child, without)).join(" ");
}

// There can be tens of thousands of objects, so the page is read only when a filter is first used.
let page;
function readPage() {
  const rows = new Map(all("[data-entry]").map((element) => [element.dataset.entry, readRow(element)]));
  const excuses = new Map(all("[data-exception]").map((row) => [row.dataset.exception, textOf(row)]));
  for (const holder of all(".namespace tr")) {
    const [kind, name] = [...holder.cells[0].childNodes].map((node) => node.textContent.trim());
    const namespace = kind === "Namespace" ? "" : holder.closest("details").dataset.name;
    const path = namespace ? `${namespace}/${name}` : name;
    const subject = `${kind} ${path} ${textOf(holder.cells[0])}`.toLowerCase();
    for (const element of all("[data-of]", holder)) {
      const [number, ...states] = element.dataset.of.split(" ");
      const waiver = element.querySelector(".excused")?.title;
      const text = `${subject} ${textOf(element)} ${excuses.get(waiver) ?? ""}`;
      rows.get(number).objects.push({ element, kind, path, text, states, waiver, owner: holder.dataset.owner });
    }
  }
  // A node's row holds one bit for each check that it has, because the lists of nodes under a check are cut short.
  const nodes = all("[data-entries], [data-skipped]").map((element) => ({
    element,
    name: element.cells[0].textContent.trim().toLowerCase(),
    bits: BigInt(`0x${element.dataset.entries ?? 0}`),
    marks: Object.fromEntries((element.dataset.marks ?? "").split(" ").map((mark) => mark.split(":"))),
    isSkipped: "skipped" in element.dataset,
  }));
  return { rows: [...rows.values()], nodes };
}

function readRow(element) {
  const { entry, id, standing, severity, marks = "", controls = "" } = element.dataset;
  const offenders = element.querySelector(".offenders");
  return {
    element,
    offenders,
    severity,
    standing,
    bit: 1n << BigInt(entry),
    names: [id, ...controls.split("|")].filter(Boolean).map((name) => name.toLowerCase()),
    text: `${textOf(element, offenders ? `${OUR_LABELS}, .offenders, .excuse` : OUR_LABELS)} ${controls.toLowerCase()}`,
    states: [standing, ...marks.split(" ")],
    owner: ["passed", "neutral"].includes(standing) ? null : form.dataset.clusterOwner,
    objects: [],
  };
}

function filter() {
  const [search, name] = ["search", "node"].map((id) => chosen(id).toLowerCase());
  const [owner, severity, state] = ["owner", "severity", "standing"].map(chosen);
  const active = Boolean(search || name || owner || severity || state);
  const { rows, nodes } = (page ??= readPage());

  // A whole name, ID or control means that one: worker-1 is not worker-10, and AC-1 is not AC-12.
  const isWholeName = nodes.some((node) => node.name === name);
  const isWholeId = rows.some((row) => row.names.includes(search));
  const named = new Set(nodes.filter((node) => (isWholeName ? node.name === name : node.name.includes(name))));
  // A check can be new on one node and not on another.
  const isMark = Boolean(state) && nodes.some((node) => state in node.marks);
  const bitsOf = (node) => (isMark ? BigInt(`0x${node.marks[state] ?? 0}`) : node.bits);
  const onNamed = union([...named].map(bitsOf));
  const words = isWholeId ? [] : search.split(/\s+/);

  for (const row of rows) {
    const fits = (!isWholeId || row.names.includes(search)) && (!name || onNamed & row.bit) && (!severity || row.severity === severity);
    const missing = words.filter((word) => !row.text.includes(word));
    const matches = (row.offenders ? row.objects : [row]).filter(
      (one) => fits && missing.every((word) => one.text.includes(word)) && (!state || one.states.includes(state)) && (!owner || one.owner === owner),
    );
    row.element.hidden = !matches.length;
    if (row.offenders) showObjects(row, active ? matches : []);
  }
  const shown = rows.filter((row) => !row.element.hidden);
  const shownBits = union(shown.map((row) => row.bit));
  for (const node of nodes) {
    node.element.hidden = active && !(named.has(node) && (node.isSkipped ? name : bitsOf(node) & shownBits));
  }
  tidy(active);

  const terms = controls
    .filter((control) => control.value.trim())
    .map((control) => `${control.ariaLabel}: ${control.selectedOptions?.[0].text.trim() ?? control.value}`);
  const skipped = nodes.filter((node) => node.isSkipped && !node.element.hidden).length;
  const status = `${say("filtered", shown.length, rows.length)} (${terms.join("; ")}) ${skipped ? say("notScanned", skipped) : ""}`;
  byId("shown").textContent = byId("printed-filter").textContent = active ? status.trim() : "";
}

function create(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A check lists only its first few objects. Those that match take their place, the open ones first.
function showObjects(row, matches, most = MOST_OBJECTS) {
  row.offenders.querySelector(".matches")?.remove();
  retitle(row.element.querySelector(".extent"), matches.length && say("objects", matches.length));
  const waivers = new Set(matches.map((one) => one.waiver));
  for (const term of all("[data-excuse]", row.element)) {
    term.hidden = term.nextElementSibling.hidden = matches.length > 0 && !waivers.has(term.dataset.excuse);
  }
  if (!matches.length) return;
  const rank = (one) => (one.states[0] === "open" ? 0 : 1);
  const items = matches
    .toSorted((one, other) => rank(one) - rank(other))
    .slice(0, most)
    .map(({ element, kind, path }) => {
      const [, ...said] = element.cloneNode(true).childNodes;
      const place = all(".place", element.closest("tr").cells[0]).map((one) => one.cloneNode(true));
      const subject = [create("span", { className: "soft" }, kind), ` ${path} `];
      return create("li", {}, ...subject, create("span", { className: "soft" }, ...said), ...place);
    });
  if (matches.length > most) {
    const onclick = () => {
      showObjects(row, matches, Infinity);
      focusOn(row.offenders.querySelector(".matches").children[most]);
    };
    items.push(create("li", {}, create("button", { type: "button", onclick }, say("more", matches.length - most))));
  }
  row.offenders.append(create("ul", { className: "objects matches" }, ...items));
}

// With no text, the label reads as it was written.
const written = new Map();
function retitle(label, text) {
  if (!written.has(label)) written.set(label, label.textContent);
  label.textContent = text || written.get(label);
}

// Whatever counts or holds the rows must agree with them.
function tidy(active) {
  byId("results").classList.toggle("filtered", active);
  const hideIfEmpty = (holders, rows) => {
    for (const holder of all(holders)) holder.hidden = active && !holder.querySelector(`:is(${rows}):not([hidden])`);
  };
  hideIfEmpty("[data-group]", "[data-entry]");
  hideIfEmpty("#nodes, #skipped, .more-nodes", "[data-entries], [data-skipped]");
  for (const label of all("[data-count]")) {
    const rows = all("[data-entry]:not([hidden])", label.closest("[data-group]"));
    const checks = new Set(rows.map((row) => row.dataset.id)).size;
    retitle(label, active && (checks === rows.length ? say("checks", checks) : say("inRows", rows.length, say("checks", checks))));
  }
  // Laying out thousands of rows takes seconds, so long lists stay folded until the reader asks for them.
  for (const fold of all("#all .fold, .more-nodes")) {
    const rows = all("tbody tr:not([hidden])", fold).length;
    if (fold.matches(".more-nodes")) retitle(fold.firstElementChild, say("more", rows));
    if (fold.matches(".more-nodes") && rows > 500) fold.open = false;
    else if (active && rows) fold.open = true;
  }
}

byId("node")?.addEventListener(
  "focus",
  () => {
    const option = ({ cells, dataset }) => new Option("skipped" in dataset ? cells[1].textContent.trim() : "", cells[0].textContent.trim());
    byId("node-names").append(...all("[data-entries], [data-skipped]").map(option));
  },
  { once: true },
);

"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const typed = (id) => (byId(id)?.value ?? "").trim().toLowerCase();

// A node's row holds one bit for each check that it has, because the lists of nodes under a check are cut short.
const checks = all("[data-entry]").map((element) => ({
  element,
  bit: 1n << BigInt(element.dataset.entry),
  text: element.textContent.toLowerCase(),
}));
const nodes = all("[data-entries]").map((element) => ({
  element,
  bits: BigInt("0x" + element.dataset.entries),
  name: element.cells[0].textContent.toLowerCase(),
}));
const distinct = (list) => new Set(list.map((check) => check.bit)).size;
const union = (bits) => bits.reduce((sum, one) => sum | one, 0n);

function filter() {
  const [search, name, severity, standing] = ["search", "node", "severity", "standing"].map(typed);
  const active = Boolean(search || name || severity || standing);
  // A whole name or ID means that one: worker-1 is not worker-10, and 1.2.1 is not 1.2.10.
  const wholeName = nodes.some((node) => node.name === name);
  const wholeId = checks.some((check) => check.element.dataset.id.toLowerCase() === search);
  const named = new Set(nodes.filter((node) => (wholeName ? node.name === name : node.name.includes(name))));
  const onNamed = union([...named].map((node) => node.bits));
  const words = search.split(/\s+/);

  for (const { element, bit, text } of checks) {
    const data = element.dataset;
    element.hidden = !(
      (wholeId ? data.id.toLowerCase() === search : words.every((word) => text.includes(word))) &&
      (!name || onNamed & bit) &&
      (!severity || data.severity === severity) &&
      (!standing || data.standing === standing)
    );
  }
  const shown = checks.filter((check) => !check.element.hidden);
  const shownBits = union(shown.map((check) => check.bit));
  for (const node of nodes) node.element.hidden = active && !(named.has(node) && node.bits & shownBits);
  for (const group of all("[data-group]")) group.hidden = active && !group.querySelector("[data-entry]:not([hidden])");
  // Laying out thousands of rows takes seconds, so a long list stays folded until the reader asks for it.
  for (const fold of all(".fold")) {
    const rows = fold.querySelectorAll("tbody tr:not([hidden])").length;
    if (rows > 500) fold.open = false;
    else if (active && rows) fold.open = true;
  }
  const status = byId("shown");
  status.textContent = active ? status.dataset.text.replace("%1", distinct(shown)).replace("%2", distinct(checks)) : "";
}

const form = byId("filters");
form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter));
form.addEventListener("submit", (event) => event.preventDefault());

// For browsers that cannot unfold by style alone.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("details:not([open], #more-nodes)");
  for (const element of unfolded) element.open = true;
});
addEventListener("afterprint", () => {
  for (const element of unfolded) element.open = false;
});

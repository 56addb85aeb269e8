// Links, Back and printing. The filter is part of the page's history, so Back and a reload bring back what it showed.
const values = () => controls.map((control) => control.value);
function restore(state) {
  const wanted = controls.map((_, place) => state?.[place] ?? "");
  if (wanted.join("\n") === values().join("\n")) return;
  controls.forEach((control, place) => (control.value = wanted[place]));
  filter();
}

function changed() {
  const wasStuck = byId("results").getBoundingClientRect().top < 0;
  filter();
  if (wasStuck) scrollBy(0, byId("results").getBoundingClientRect().top);
  history.replaceState(values(), "");
}

function measureBar() {
  const height = getComputedStyle(form).position === "sticky" ? form.offsetHeight : 0;
  byId("results").style.setProperty("--bar", `${height}px`);
}

function focusOn(element) {
  if (!element.matches("summary")) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function reveal(target) {
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  // pushState does not move :target.
  document.querySelector(".arrived")?.classList.remove("arrived");
  target.classList.add("arrived");
  measureBar();
  target.scrollIntoView();
  focusOn(target.querySelector(":scope > summary") ?? target);
}

// A link can set one filter. Any other lifts the filter only if that hides where it leads.
function filterFor(link, target) {
  const [, id, value] = link.dataset.sets?.match(/(\w+)=(.*)/) ?? [];
  if (id) return controls.map((control) => (control.id === id ? value : ""));
  return target.closest("[hidden], .filtered [data-unfiltered]") ? [] : values();
}

form.hidden = false;
new ResizeObserver(measureBar).observe(form);
form.addEventListener("input", changed);
form.addEventListener("reset", () => setTimeout(changed));
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const target = byId(link.hash.slice(1));
  const state = filterFor(link, target);
  history.pushState(state, "", link.hash);
  restore(state);
  reveal(target);
});
// A bare ID says little. Its title is lent on demand, since a page can have tens of thousands.
addEventListener("mouseover", ({ target: link }) => {
  if (!link.matches?.(":is(.namespace, .links) a")) return;
  link.title ||= byId(link.hash.slice(1)).querySelector(".title").textContent;
});
// With no state, the reader came by an address and not by Back.
function arrive() {
  const byAddress = !history.state;
  restore(history.state);
  history.replaceState(values(), "");
  // The browser follows the address too, and then takes the focus away from what cannot hold it.
  if (byAddress) setTimeout(() => reveal(byId(location.hash.slice(1))));
}
addEventListener("popstate", arrive);
addEventListener("load", arrive);

// For browsers that cannot unfold by style alone.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("details:not([open], .more-nodes)");
  for (const element of unfolded) element.open = true;
});
addEventListener("afterprint", () => {
  for (const element of unfolded) element.open = false;
});

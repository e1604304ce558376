"use strict";

const REFRESH_MS = 3000;
const UNITS = [["year", 31536e3], ["month", 2592e3], ["day", 86400], ["hour", 3600], ["minute", 60]];
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const withZone = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });
const relative = new Intl.RelativeTimeFormat("en");

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    const ago = unit ? relative.format(Math.trunc(seconds / size), unit) : "just now";
    time.textContent = time.matches(".ago") ? ago : exact.format(moment);
    time.title = withZone.format(moment);
  }
}

function useOwnZone() {
  for (const input of document.querySelectorAll("[name=zone]")) input.value = exact.resolvedOptions().timeZone;
  for (const input of document.querySelectorAll("[type=datetime-local]")) {
    const moment = new Date(input.getAttribute("value"));
    if (!isNaN(moment)) input.defaultValue = new Date(moment - moment.getTimezoneOffset() * 6e4).toISOString().slice(0, 16);
  }
}

function centreGraph() {
  const graph = document.getElementById("graph");
  const node = graph?.querySelector(".of-run .parked") ?? graph?.querySelector(".failed") ?? graph?.querySelector(".node");
  if (!node) return;
  const [inner, outer] = [node, graph].map((each) => each.getBoundingClientRect());
  graph.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
}

// The server evaluates `visibleWhen`, since a condition may read what the browser is not shown.
function followConditions(form) {
  let latest = 0;
  form.addEventListener("input", async () => {
    const turn = ++latest;
    const reply = await fetch(`${form.getAttribute("action")}/hidden`, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const hidden = await reply.json();
    if (turn !== latest) return;
    for (const field of form.querySelectorAll("[data-field]")) field.hidden = hidden.includes(field.dataset.field);
  });
}

function isInUse(main) {
  const isEdited = [...main.querySelectorAll("form :is(input, select)")].some((input) => input.dataset.edited);
  return isEdited || main.querySelector(".ask[open], form :is(input, select, textarea):focus") || !getSelection().isCollapsed;
}

function replaceMain(main, next) {
  const focusable = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
  const focused = document.activeElement;
  const kept = [...main.querySelectorAll("[id]")].map((each) => [each.id, each.open, each.checked, each.scrollLeft, each.scrollTop]);
  const wasInside = main.contains(focused);
  next.prepend(...main.querySelectorAll("[role=status]"));
  main.replaceWith(next);
  for (const [id, open, checked, left, top] of kept) {
    const element = document.getElementById(id);
    if (element && open) element.open = true;
    if (element && checked) element.checked = true;
    element?.scrollTo(left, top);
  }
  const isSame = (each) => each.id === focused.id && each.href === focused.href && (each.id || each.href || each.textContent === focused.textContent);
  if (wasInside) focusable(next).find(isSame)?.focus({ preventScroll: true });
}

async function keepFresh(shown) {
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  try {
    if (!document.hidden && !isInUse(main)) {
      const reply = await fetch(location.href);
      if (reply.redirected) return location.reload();
      const next = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
      if (reply.ok && next.querySelector("form[novalidate]")) return location.reload();
      next.querySelector("[role=status]")?.remove();
      if (reply.ok && next.outerHTML !== shown && !isInUse(main)) {
        shown = next.outerHTML;
        replaceMain(main, next);
      }
      showTimes();
    }
  } catch {
    // The next round may reach it again.
  }
  setTimeout(keepFresh, REFRESH_MS, shown);
}

setTimeout(keepFresh, REFRESH_MS, document.querySelector("main").outerHTML);
document.addEventListener("input", (event) => (event.target.dataset.edited = "true"));
document.querySelectorAll("form[data-conditional]").forEach(followConditions);
document.querySelector("[aria-invalid]")?.focus();
document.addEventListener("change", (event) => event.target.id === "zoom" && centreGraph());
showTimes();
useOwnZone();
centreGraph();

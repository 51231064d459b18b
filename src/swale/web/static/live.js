// Keeps the page current: it asks for the same URL again, and morphs into the answer.

import { morph } from "./morph.js";

const main = document.getElementById("main");
const connection = document.getElementById("connection");
const placed = new WeakSet();
// A page asks for at most this share of the server's time.
const SHARE = 0.1;

let timer;
let pending;
let shown = {};
let hurriedUntil = 0;

export function keepLive() {
  place();
  report(true);
  later(0);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

/** Look more often for a while, since something was just asked for. */
export function hurry() {
  hurriedUntil = performance.now() + 5000;
  return refresh();
}

/** Resolves to whether the page now shows its URL. A later call supersedes it. */
export async function refresh() {
  clearTimeout(timer);
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const url = location.pathname + location.search;
  const began = performance.now();
  let current = false;
  try {
    const response = await fetch(url, {
      headers: shown.url === url ? { "If-None-Match": shown.tag } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(30000)]),
    });
    if (response.status === 401) location.reload();
    const text = await response.text();
    // What was last seen is of more use than an error, for as long as the store is away.
    current = response.status !== 401 && response.status < 500;
    if (current && response.status !== 304) {
      show(new DOMParser().parseFromString(text, "text/html"));
      shown = { url, tag: response.headers.get("ETag") };
    }
  } catch {
    if (signal.aborted) return false;
    current = false;
  }
  report(current);
  later(performance.now() - began);
  return current;
}

function later(cost) {
  const every = performance.now() < hurriedUntil ? 400 : 1000 * main.dataset.every;
  timer = setTimeout(() => document.hidden || refresh(), Math.max(every, Math.min(cost / SHARE, 30000)));
}

function report(live) {
  const text = live ? "Live" : "Out of date, retrying";
  if (connection.textContent !== text) connection.textContent = text;
  connection.classList.toggle("lost", !live);
}

function show(page) {
  const focused = document.activeElement;
  const href = focused.getAttribute("href");
  document.title = page.title;
  morph(main, page.getElementById("main"));
  // Cells shift along as new partitions come, and the focus goes with the partition.
  if (focused !== document.activeElement || (!focused.id && focused.getAttribute("href") !== href)) {
    const same = document.getElementById(focused.id) ?? (href && main.querySelector(`a[href="${CSS.escape(href)}"]`));
    same?.focus({ preventScroll: true });
  }
  place();
}

/** Scroll what is new on the page: a log or a grid to its end, and a picture to its chosen node. */
function place() {
  for (const area of main.querySelectorAll("[data-end], .canvas")) {
    if (placed.has(area)) continue;
    placed.add(area);
    const chosen = area.querySelector("[aria-current]")?.getBoundingClientRect();
    const frame = area.getBoundingClientRect();
    if (area.hasAttribute("data-end")) {
      area.scrollTo(area.scrollWidth, area.scrollHeight);
    } else if (chosen) {
      const left = chosen.right > frame.right ? chosen.x - frame.x - (frame.width - chosen.width) / 2 : 0;
      const top = chosen.bottom > frame.bottom ? chosen.y - frame.y - (frame.height - chosen.height) / 2 : 0;
      area.scrollBy(left, top);
    }
  }
}

// A link or a filter that only changes the query is followed in place. The URL always says what is shown.

import { refresh } from "./live.js";

const TYPING_PAUSE = 200;
let typing;
let edits = 0;
let editsShown = 0;

/** Whether the page shows what its form now says. */
export function isFormShown() {
  return edits === editsShown;
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("main a[href]");
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  if (link.pathname !== location.pathname || link.hash) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState(null, "", link.href);
  const revealed = link.closest("[data-reveal]")?.dataset.reveal;
  if (!(await follow()) || !revealed) return;
  const area = document.getElementById(revealed);
  if (area?.getBoundingClientRect().top > innerHeight - 160) area.scrollIntoView({ block: "nearest" });
});

addEventListener("popstate", follow);

async function follow() {
  const done = await refresh();
  if (done) document.querySelector("form[data-query]:not([data-keep])")?.reset();
  return done;
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-query")) return;
  edits += 1;
  clearTimeout(typing);
  typing = setTimeout(apply, TYPING_PAUSE, target.form);
});

document.addEventListener("submit", (event) => {
  if (!event.target.hasAttribute("data-query")) return;
  event.preventDefault();
  apply(event.target);
});

async function apply(form) {
  clearTimeout(typing);
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  history.replaceState(null, "", location.pathname + (query && `?${query}`));
  const applied = edits;
  while (applied === edits && !(await refresh())) await new Promise((resolve) => setTimeout(resolve, 1000));
  editsShown = Math.max(editsShown, applied);
}

// Adds to a live attempt's log as it grows, and stays at its end unless the reader has scrolled up.

const EVERY = 700;
const KEPT_CHARACTERS = 1_000_000;

export async function followLogs() {
  const log = document.querySelector("[data-follow]");
  if (log && !document.hidden) await extend(log).catch(() => {});
  setTimeout(followLogs, EVERY);
}

async function extend(log) {
  const response = await fetch(`${log.dataset.follow}&offset=${log.dataset.next}`, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) return;
  const { text, next, ended } = await response.json();
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  if (text) log.append(text);
  log.dataset.next = next;
  if (ended) {
    delete log.dataset.follow;
    log.dataset.empty = "This attempt printed nothing.";
  }
  let excess = log.textContent.length - KEPT_CHARACTERS;
  while (excess > 0 && log.childNodes.length > 1) {
    excess -= log.firstChild.length;
    log.firstChild.remove();
  }
  if (atEnd) log.scrollTop = log.scrollHeight;
}

// Buttons and forms with `data-post` call the API, and a toast says what came of it.

import { hurry } from "./live.js";
import { isFormShown } from "./navigation.js";

const ANSWER_SECONDS = 15;
const NO_DAEMON = "It is stored, and waits: no daemon is alive. Start one with `swale daemon`.";
const busy = new Set();

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { open, close, post, body, confirm } = button.dataset;
  if (open) document.getElementById(open).showModal();
  if (close !== undefined) button.closest("dialog").close();
  if (!post || !isPreviewed(button)) return;
  // A live page may change the button while the question is open.
  const action = { ...button.dataset };
  if (confirm && !(await confirmed(confirm, action.detail, button.textContent))) return;
  await act(button, action, body).catch((error) => toast("failed", error.message));
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const problem = form.querySelector(".problem");
  problem.textContent = "";
  await act(form, form.dataset, JSON.stringify(bodyOf(form))).catch((error) => (problem.textContent = error.message));
});

/** Whether the button would do what its form now says. */
function isPreviewed(button) {
  if (button.dataset.previews === undefined || isFormShown()) return true;
  toast("stale", "The form has just changed: check the new preview, then start it.");
  return false;
}

function bodyOf(form) {
  const body = {};
  for (const field of form.querySelectorAll("input[name]")) {
    const [name, ...within] = field.name.split(".");
    if (!field.value) continue;
    if (within.length) (body[name] ??= {})[within.join(".")] = field.value;
    else body[name] = "list" in field.dataset ? field.value.trim().split(/\s*,\s*/) : field.value;
  }
  return body;
}

async function act(source, { post, then, done }, body) {
  if (busy.has(post)) return;
  busy.add(post);
  source.ariaBusy = "true";
  try {
    const result = await call(post, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    const ticket = result.partitions ? result : result.request;
    if (then === "backfill") return location.assign(`/backfills/${result.id}`);
    const answer = ticket?.engine_alive ? await answerTo(ticket) : null;
    if (answer?.refused) throw new Error(answer.text);
    if (then === "run") return location.assign(`/graphs/${ticket.graph}/runs/${ticket.partitions[0]}`);
    if (answer || (!ticket && result.engine_alive !== false)) toast("complete", done ?? answer.text);
    else toast("late", ticket?.engine_alive ? "It is stored, and no engine has applied it yet." : NO_DAEMON);
    await hurry();
  } finally {
    busy.delete(post);
    source.ariaBusy = null;
  }
}

async function call(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const result = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(result.error);
  return result;
}

async function answerTo(ticket) {
  const end = performance.now() + 1000 * ANSWER_SECONDS;
  for (let wait = 50; performance.now() < end; wait = Math.min(2 * wait, 1000)) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    const { answer } = await call(`/api/v1/requests/${ticket.id}`);
    if (answer) return answer;
  }
  return null;
}

function confirmed(question, detail, verb) {
  const dialog = document.getElementById("confirm");
  document.getElementById("confirm-question").textContent = question;
  document.getElementById("confirm-detail").textContent = detail;
  document.getElementById("confirm-yes").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

function toast(state, text) {
  const line = document.createElement("p");
  const mark = Object.assign(document.createElement("i"), { className: `mark ${state}` });
  line.append(mark, text[0].toUpperCase() + text.slice(1).replaceAll("`", ""));
  line.addEventListener("click", () => line.remove());
  document.getElementById("toasts").append(line);
  setTimeout(() => line.remove(), state === "complete" ? 5000 : 15000);
}

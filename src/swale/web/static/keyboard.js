// `/` goes to the filter. A picture is one stop for Tab, and the arrow keys move among its links.

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// How much more it counts to lie off to the side than to lie far ahead.
const SIDEWAYS = 3;

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.metaKey || event.ctrlKey || event.altKey || target.matches("input, select, textarea")) return;
  const area = target.closest("[data-arrows]");
  let next;
  if (key === "/") next = document.getElementById("search");
  else if (area) next = step(area, target, key);
  if (!next) return;
  event.preventDefault();
  next.focus();
});

function step(area, from, key) {
  const links = [...area.querySelectorAll("a[href]")];
  if (key === "Home" || key === "End") return links.at(key === "Home" ? 0 : -1);
  if (!(key in DIRECTIONS)) return null;
  if (from === area) return area.querySelector("a[aria-current]") ?? links.at(key === "ArrowLeft" ? -1 : 0);
  const [dx, dy] = DIRECTIONS[key];
  const origin = from.getBoundingClientRect();
  let best = from;
  let least = Infinity;
  for (const link of links) {
    const { x, y } = link.getBoundingClientRect();
    const ahead = (x - origin.x) * dx + (y - origin.y) * dy;
    const distance = ahead + SIDEWAYS * Math.abs((x - origin.x) * dy + (y - origin.y) * dx);
    if (ahead > 2 && distance < least) [best, least] = [link, distance];
  }
  return best;
}

// Keys, copy buttons, clocks and live updates. Every page works without them.
"use strict";

const main = document.querySelector("main");
document.documentElement.classList.add("with-script");
document.querySelector(".keys").hidden = false;

function step(direction) {
  const stops = [...main.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement);
  const inView = stops.findIndex((stop) => stop.getBoundingClientRect().top >= 0);
  const stop = stops[at < 0 ? inView : at + direction];
  stop?.focus();
  stop?.scrollIntoView({ block: stop.closest("#content") ? "start" : "nearest" });
}

function search() {
  const field = document.getElementById("search");
  if (field) field.select();
  else location.assign("/#search");
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    const form = main.querySelector("details[data-hold][open]");
    form?.removeAttribute("open");
    form?.querySelector("summary").focus();
  }
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  const action = { "/": search, j: () => step(1), k: () => step(-1) }[event.key];
  if (action && !typing && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action();
  }
});

document.addEventListener("click", async (event) => {
  const form = main.querySelector("details[data-hold][open]");
  if (form && !event.target.closest("details[data-hold]")) form.open = false;
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP there is no clipboard to write to.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

function unfoldTarget() {
  document.querySelector("details:target")?.setAttribute("open", "");
}
addEventListener("hashchange", unfoldTarget);
unfoldTarget();

// As `duration` in rendering.py, by the server's clock.
let clockAhead = Date.now() - Date.parse(main.dataset.now);
function tick() {
  for (const time of main.querySelectorAll("time[datetime]")) {
    const seconds = Math.max((Date.now() - clockAhead - Date.parse(time.dateTime)) / 1000, 0);
    const units = [["d", 86400], ["h", 3600], ["min", 60]];
    const [unit, size] = units.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
    const text = `${Math.floor(seconds / size).toLocaleString("en")} ${unit}`;
    if (time.textContent !== text) time.textContent = text;
  }
}
setInterval(tick, 1000);

// Changes `old` in place until it reads as `fresh`, so that scroll, focus and typed text stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // An open form keeps what it showed: an approval is of the text that was read.
  if (old.isEqualNode(fresh) || old.matches("details[data-hold][open], select, textarea")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const spare = new Map();
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  for (const node of old.childNodes) {
    if (!spare.has(kind(node))) spare.set(kind(node), []);
    spare.get(kind(node)).push(node);
  }
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving a node would take its focus, so the others move around the one that has it.
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && (kept === place || kept.contains(document.activeElement))) place = kept.nextSibling;
    else old.insertBefore(kept ?? node, place);
  }
}

const live = document.getElementById("live");
async function refresh() {
  if (live.checked && !document.hidden) {
    let fresh = null;
    try {
      const response = await fetch(location.href, { redirect: "error" });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      fresh = response.ok ? page.querySelector("main") : null;
    } catch {
      // The label says so, and the next round tries again.
    }
    document.getElementById("live-state").textContent = fresh ? "Live" : "Not updating";
    if (fresh && live.checked) {
      clockAhead = Date.now() - Date.parse(fresh.dataset.now);
      morph(main, fresh);
    }
  }
  setTimeout(refresh, main.dataset.refresh * 1000);
}

if (main.dataset.refresh) {
  live.parentElement.hidden = false;
  live.checked = localStorage.getItem("triage-live") !== "off";
  live.addEventListener("change", () => localStorage.setItem("triage-live", live.checked ? "on" : "off"));
  setTimeout(refresh, main.dataset.refresh * 1000);
}

// Keeps a page current without losing the reader's place. Every page also works without it.
"use strict";

const toggle = document.getElementById("live");
const held = document.getElementById("held");
const stale = document.getElementById("stale");
const signedOut = document.getElementById("signed-out");
const period = 1000 * Number(document.body.dataset.refresh);
const FOCUSABLE = "a[href], button, summary, input, [tabindex]";

const main = () => document.querySelector("main");
const isPaused = () => toggle.getAttribute("aria-pressed") === "true";
const signature = (element) => element.id || element.getAttribute("href") || element.textContent;
let readAt = Date.now();

function reasonToHold() {
  if (isPaused()) return "because Freeze is on";
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && main().contains(selection.anchorNode);
  return isSelecting ? "because text is selected" : null;
}

// Returns whether the page is to hold still, and if so says how old it is.
function holdsStill() {
  const reason = reasonToHold();
  const seconds = Math.round((Date.now() - readAt) / 1000);
  held.hidden = !reason || 1000 * seconds < period;
  held.querySelector("span").textContent = reason;
  held.querySelector("b").textContent = seconds < 120 ? `${seconds}s` : `${Math.floor(seconds / 60)}m`;
  return Boolean(reason);
}

const ancestry = (node) => (node.matches("main") ? [node] : [node, ...ancestry(node.parentElement)]);
const twinOf = (form, root) => root.querySelector(`form[action="${form.getAttribute("action")}"]`);

// Moving a field would lose its caret and close a phone's keyboard, so all else is moved around it.
function replaceAround(form, twin) {
  const [kept, fresh] = [ancestry(form), ancestry(twin)];
  if (kept.length !== fresh.length) return false;
  kept.slice(0, -1).forEach((node, level) => {
    const siblings = [...fresh[level + 1].childNodes];
    const place = siblings.indexOf(fresh[level]);
    for (const old of [...node.parentNode.childNodes]) if (old !== node) old.remove();
    node.before(...siblings.slice(0, place));
    node.after(...siblings.slice(place + 1));
  });
  return true;
}

function replaceContent(old, fresh) {
  for (const field of old.querySelectorAll("form input:not([type=hidden])")) {
    const twin = twinOf(field.form, fresh)?.elements.namedItem(field.name);
    if (twin && field.value !== field.defaultValue) twin.value = field.value;
  }
  const form = document.activeElement.closest("main form");
  const twin = form && twinOf(form, fresh);
  if (!(twin && replaceAround(form, twin))) old.replaceChildren(...fresh.childNodes);
}

function replaceWith(page) {
  const old = main();
  const fresh = page.querySelector("main");
  const twins = (root, focused) =>
    [...root.querySelectorAll(FOCUSABLE)].filter((each) => signature(each) === signature(focused));
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const place = focused && twins(old, focused).indexOf(focused);
  const scrolled = [...old.querySelectorAll("pre, .scroll")].map((e) => [e.scrollLeft, e.scrollTop]);
  for (const details of old.querySelectorAll("details[id]")) {
    page.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  replaceContent(old, fresh);
  old.querySelectorAll("pre, .scroll").forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
  if (focused && !focused.isConnected) twins(old, focused)[place]?.focus({ preventScroll: true });
  document.getElementById("clock").replaceWith(page.getElementById("clock"));
  document.title = page.title;
  readAt = Date.now();
}

async function refresh() {
  if (document.hidden || holdsStill()) return;
  try {
    const signal = AbortSignal.timeout(60000);
    const response = await fetch(location.href, { signal, redirect: "manual" });
    // No page redirects, so that is the host asking for a sign-in.
    signedOut.hidden = response.type !== "opaqueredirect";
    if (signedOut.hidden) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.getElementById("clock")) throw new Error("This is the host's own error page.");
      if (!holdsStill()) replaceWith(page);
    }
    stale.hidden = true;
  } catch {
    signedOut.hidden = true;
    stale.hidden = false;
  }
}

async function keepRefreshing() {
  const began = performance.now();
  await refresh();
  // A page that is slow to make is asked for less often.
  setTimeout(keepRefreshing, Math.min(60000, Math.max(period, 10 * (performance.now() - began))));
}

function setPaused(paused) {
  toggle.setAttribute("aria-pressed", paused);
  sessionStorage.setItem("duetime-paused", paused);
}

if (period) {
  toggle.hidden = false;
  setPaused(sessionStorage.getItem("duetime-paused") === "true");
  toggle.addEventListener("click", () => setPaused(!isPaused()));
  document.addEventListener("visibilitychange", refresh);
  setTimeout(keepRefreshing, period);
}

// The note of what was just done is shown once, not again at each refresh.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.select();
  }
});

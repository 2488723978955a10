// Keeps a page current without losing the reader's place. Every page also works without it.
"use strict";

const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
const signedOut = document.getElementById("signed-out");
const period = 1000 * Number(document.body.dataset.refresh);
const FOCUSABLE = "a[href], button, summary, input, [tabindex]";

const main = () => document.querySelector("main");
const isPaused = () => toggle.getAttribute("aria-pressed") === "true";
const signature = (element) => element.id || element.getAttribute("href") || element.textContent;

function isInUse() {
  const fields = [...main().querySelectorAll("input:not([type=hidden])")];
  const edited = (field) => field === document.activeElement || field.value !== field.defaultValue;
  return fields.some(edited) || !getSelection().isCollapsed;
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
  old.replaceChildren(...fresh.childNodes);
  old.querySelectorAll("pre, .scroll").forEach((each, n) => each.scrollTo(...(scrolled[n] ?? [0, 0])));
  if (focused && focused !== old) twins(old, focused)[place]?.focus({ preventScroll: true });
  document.getElementById("clock").replaceWith(page.getElementById("clock"));
  document.title = page.title;
}

async function refresh() {
  if (document.hidden || isPaused() || isInUse()) return;
  try {
    const signal = AbortSignal.timeout(60000);
    const response = await fetch(location.href, { signal, redirect: "manual" });
    // No page redirects, so that is the host asking for a sign-in.
    signedOut.hidden = response.type !== "opaqueredirect";
    if (signedOut.hidden) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.getElementById("clock")) throw new Error("This is the host's own error page.");
      if (!isPaused() && !isInUse()) replaceWith(page);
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

// Keeps the page current. It fetches its own address again and swaps the [data-live] parts that differ, so any
// replica can answer and there is no connection to lose.

const PATIENCE_MS = 10_000;
const offline = document.getElementById("offline");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 24;
const toEnd = (log) => (log.scrollTop = log.scrollHeight);

function beingRead(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  return part.matches("[data-follow]") && (selected || !atEnd(part));
}

function swap(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement;
  const folds = [...old.querySelectorAll("details[id]")];
  old.replaceWith(fresh);
  for (const fold of folds) document.getElementById(fold.id)?.toggleAttribute("open", fold.open);
  if (focused) (document.getElementById(focused.id) ?? fresh.closest("[data-stop]"))?.focus({ preventScroll: true });
  if (fresh.matches("[data-follow]")) toEnd(fresh);
}

async function refresh() {
  const address = location.pathname + location.search;
  const response = await fetch(address, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  // The session has ended or the group is gone, and the server has a page that says so.
  if ([401, 404].includes(response.status)) return location.replace(address);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    const html = fresh.outerHTML;
    if (!old || shown.get(fresh.id) === html || beingRead(old)) continue;
    if (fresh.matches("[data-reload]")) return location.reload();
    shown.set(fresh.id, html);
    swap(old, fresh);
  }
  document.title = page.title;
  document.body.dataset.refresh = page.body.dataset.refresh;
}

async function keepCurrent() {
  while (true) {
    await new Promise((wake) => setTimeout(wake, document.body.dataset.refresh * 1000));
    if (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    offline.hidden = await refresh().then(() => true, () => false);
  }
}

document.querySelectorAll("[data-follow]").forEach(toEnd);
// After a refused form, reloading must show the group and not send the form again.
history.replaceState(null, "", location.href);
if (document.body.dataset.refresh) keepCurrent();

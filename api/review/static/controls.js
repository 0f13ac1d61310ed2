// Keys, copying and confirmation. Everything else is links and forms.

const COPIED_MS = 1500;

function step(direction) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  const at = stops.indexOf(document.activeElement.closest("[data-stop]"));
  const next = stops[Math.max(at + direction, 0)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.dataset.stop || "nearest" });
}

// A key belongs to the alternative that has the focus, or else to the page.
function targetOf(key) {
  const stop = document.activeElement.closest("[data-stop]");
  return [...document.querySelectorAll("[data-key]")].find(
    (target) => target.dataset.key === key && [null, stop].includes(target.parentElement.closest("[data-stop]")),
  );
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j" || event.key === "k") return step(event.key === "j" ? 1 : -1);
  const target = targetOf(event.key);
  if (!target) return;
  event.preventDefault();
  // A form's button only gets the focus: no single key selects or cancels.
  if (target.matches("a, [popovertarget]")) target.click();
  else target.focus();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), COPIED_MS);
});

// Polls the current URL and replaces <main>. The server has escaped all document text.
const REFRESH_INTERVAL_MS = 2000;
const status = document.querySelector(".status");
let renderedHtml = document.querySelector("main").innerHTML;

// Replacing the page would interrupt a selection or a click.
const isUserInteracting = () => !getSelection().isCollapsed || document.querySelector("main:active");

function replaceMain(newMain) {
  const main = document.querySelector("main");
  renderedHtml = newMain.innerHTML;
  const openByKey = new Map([...main.querySelectorAll("[data-key]")].map((d) => [d.dataset.key, d.open]));
  for (const details of newMain.querySelectorAll("[data-key]")) {
    details.open = openByKey.get(details.dataset.key) ?? details.open;
  }
  const getElementKey = (element) => element.getAttribute("href") ?? element.parentElement.dataset.key;
  const focusedKey = main.contains(document.activeElement) && getElementKey(document.activeElement);
  const scrollLeft = main.querySelector(".scroll")?.scrollLeft;
  main.replaceWith(newMain);
  newMain.querySelector(".scroll")?.scrollTo(scrollLeft ?? 0, 0);
  [...newMain.querySelectorAll("a, summary")]
    .find((element) => focusedKey && getElementKey(element) === focusedKey)
    ?.focus({ preventScroll: true });
}

async function refreshPage() {
  if (!document.hidden) {
    try {
      // location.origin omits credentials, which fetch rejects in a URL.
      const response = await fetch(location.origin + location.pathname + location.search, {
        signal: AbortSignal.timeout(60_000),
      });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const newMain = page.querySelector("main");
      if (newMain.innerHTML !== renderedHtml && !isUserInteracting()) replaceMain(newMain);
      status.textContent = "Live";
    } catch {
      status.textContent = "Offline";
    }
    status.classList.toggle("offline", status.textContent === "Offline");
  }
  setTimeout(refreshPage, REFRESH_INTERVAL_MS);
}

status.hidden = false;
setTimeout(refreshPage, REFRESH_INTERVAL_MS);

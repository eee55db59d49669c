// Searches as the reader types, and keeps the list current. The text travels in a request's body, never its address.

const SEARCH_DELAY_MS = 200;
const LIST_REFRESH_MS = 5000;
const searchForm = document.getElementById("search");
const results = () => document.getElementById("results");
let wanted = history.state ?? { text: searchForm.text.value, ...results().dataset };
let [listTimer, listedAt] = [null, new Date()];

async function showList() {
  const [asked, stale] = [wanted, document.getElementById("stale")];
  try {
    const request = { signal: AbortSignal.timeout(10000), redirect: "error" };
    const response = await (asked.text
      ? fetch("/", { ...request, method: "POST", body: new URLSearchParams(asked) })
      : fetch(`/?shelf=${asked.shelf}&page=${asked.page}`, request));
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("results");
    if (asked !== wanted) return;
    if (!fresh.isEqualNode(results())) results().replaceWith(fresh);
    [listedAt, stale.hidden] = [new Date(), true];
    if (asked.text) return;
  } catch {
    stale.textContent = `This page has lost its connection or its sign-in. It shows the state at ${listedAt.toLocaleTimeString()}.`;
    stale.hidden = false;
  }
  showListIn(LIST_REFRESH_MS);
}

function showListIn(delayMs) {
  clearTimeout(listTimer);
  listTimer = setTimeout(showList, delayMs);
}

function want(changes, delayMs = 0) {
  wanted = { ...wanted, ...changes };
  history.replaceState(wanted, "", `/?shelf=${wanted.shelf}&page=${wanted.page}`);
  showListIn(delayMs);
}

searchForm.oninput = () => want({ text: searchForm.text.value.trim(), page: 1 }, SEARCH_DELAY_MS);
searchForm.onsubmit = (event) => {
  event.preventDefault();
  want({ text: searchForm.text.value.trim(), page: 1 });
};
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-page]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  want({ ...link.dataset });
  scrollTo(0, 0);
});

searchForm.text.value = wanted.text;
showListIn(wanted.text ? 0 : LIST_REFRESH_MS);

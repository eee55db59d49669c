// Keeps the physician's draft as it is typed.

const DRAFT_DELAY_MS = 600;
const DRAFT_RETRY_MS = 5000;
const signForm = document.querySelector("#sign form");
const draftState = document.getElementById("draft-state");
const typedDraft = () => new URLSearchParams(new FormData(signForm)).toString();
let [savedDraft, draftTimer, draftSaving] = [typedDraft(), null, Promise.resolve()];

async function sendDraft() {
  const typed = typedDraft();
  if (typed === savedDraft) return;
  const request = { method: "POST", body: new URLSearchParams(typed), headers: { Accept: "application/json" } };
  const response = await fetch(signForm.dataset.draftPath, request).catch(() => null);
  if (response?.ok) savedDraft = typed;
  else saveDraftIn(DRAFT_RETRY_MS);
  draftState.textContent = response?.ok ? "Draft saved." : "The draft is not saved: the connection or the sign-in was lost.";
}

// One at a time, so that an older draft never lands on a newer one.
function saveDraftIn(delayMs) {
  clearTimeout(draftTimer);
  draftTimer = setTimeout(() => (draftSaving = draftSaving.then(sendDraft)), delayMs);
}

signForm.addEventListener("input", () => {
  draftState.textContent = "";
  saveDraftIn(DRAFT_DELAY_MS);
});
signForm.addEventListener("focusout", () => saveDraftIn(0));
signForm.addEventListener("submit", () => (savedDraft = typedDraft()));
// Enter in the reason must not sign.
signForm.addEventListener("keydown", (event) => event.key === "Enter" && event.target.tagName === "INPUT" && event.preventDefault());
addEventListener("beforeunload", (event) => typedDraft() === savedDraft || event.preventDefault());

// What every page does: the theme switch, local times, and evidence on a finished item.

import { readTexts } from "./texts.js";

const root = document.documentElement;

document.querySelector("#theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  // A cookie, so that the next page arrives in this theme and does not flash.
  document.cookie = `judgesvc_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

// The next person at this browser must not find a draft.
document.querySelector("[action='/sign-out']")?.addEventListener("submit", () => {
  sessionStorage.clear();
});

const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) {
  time.title = time.textContent;
  time.textContent = local.format(new Date(time.dateTime));
}

for (const scope of document.querySelectorAll("[data-evidence-scope]")) readTexts(scope);

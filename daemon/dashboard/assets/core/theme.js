import { Store } from "./ui.js";

const system = matchMedia("(prefers-color-scheme: dark)");

class Theme extends Store {
  get isDark() {
    const chosen = localStorage.getItem("theme");
    return chosen ? chosen === "dark" : system.matches;
  }

  toggle() {
    localStorage.setItem("theme", this.isDark ? "light" : "dark");
    this.apply();
  }

  apply() {
    document.documentElement.dataset.theme = this.isDark ? "dark" : "light";
    this.changed();
  }
}

export const theme = new Theme();
system.addEventListener("change", () => theme.apply());

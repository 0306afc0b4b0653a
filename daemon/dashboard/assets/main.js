// The dashboard. core/ talks to the daemon and reads the address, views/ has a module for each view, and parts/, charts/ and
// labelling/ are what views are made of.

import { session } from "./core/daemon.js";
import { route } from "./core/route.js";
import { theme } from "./core/theme.js";
import { html, render } from "./core/ui.js";
import { outbox } from "./labelling/outbox.js";
import { Page } from "./views/page.js";

addEventListener("hashchange", () => route.read());
addEventListener("beforeunload", (event) => {
  if (outbox.unsaved.length > 0) event.preventDefault();
});
document.addEventListener("visibilitychange", () => session.beat());
session.listeners.add(() => outbox.send());

theme.apply();
route.read();
session.keepBeating();
render(html`<${Page} />`, /** @type {HTMLElement} */ (document.getElementById("page")));

// Starts the page, and switches between its two views.

import { json } from "./api.js";
import { startAsking } from "./ask.js";
import { byId, showProblem } from "./dom.js";
import { loadQueue, refreshCounts } from "./queue.js";

function start(service) {
  const hasStore = service.audit_probability !== null;

  function showView() {
    const current = hasStore && location.hash === "#/queue" ? "queue" : "ask";
    for (const view of ["ask", "queue"]) {
      byId(view).hidden = view !== current;
      byId(`to-${view}`).ariaCurrent = view === current ? "page" : null;
    }
    showProblem("");
    if (current === "queue") loadQueue();
    else if (hasStore) refreshCounts();
  }

  byId("to-queue").hidden = !hasStore;
  byId("about").textContent = `Model: ${service.model}. Questions are ${hasStore ? "kept for review" : "not stored"}.`;
  startAsking(service, () => hasStore && refreshCounts());
  addEventListener("hashchange", showView);
  showView();
  if (!byId("ask").hidden) byId("question").focus();
}

json("v1/service").then(start, (error) => showProblem(error.message));

// Starts the page, and switches between its two views.

import { json } from "./api.js";
import { showResult, startAsking } from "./ask.js";
import { byId, showProblem } from "./dom.js";
import { enterQueue, leaveQueue, refreshCounts } from "./queue.js";

const COUNT_EVERY_SECONDS = 15;

function start(service) {
  const hasStore = service.audit_probability !== null;
  const count = () => hasStore && !document.hidden && refreshCounts();

  function showView() {
    const current = hasStore && location.hash === "#/queue" ? "queue" : "ask";
    for (const view of ["ask", "queue"]) {
      byId(view).hidden = view !== current;
      byId(`to-${view}`).ariaCurrent = view === current ? "page" : null;
    }
    showProblem("");
    count();
    if (current === "queue") return enterQueue();
    leaveQueue();
    showResult();
  }

  byId("views").hidden = !hasStore;
  byId("about").textContent = `Checker: ${service.checker}. Model: ${service.model}. What you check is ${hasStore ? "kept for review" : "not stored"}.`;
  startAsking(service, count);
  addEventListener("hashchange", showView);
  setInterval(count, 1000 * COUNT_EVERY_SECONDS);
  showView();
}

json("v1/service").then(start, (error) => showProblem(error.message));

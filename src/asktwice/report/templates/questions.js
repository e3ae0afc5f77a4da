// The list of questions, drawn a page at a time. Each row is markup in which all text is already escaped.
(() => {
  const PAGE = 50;
  const CONTROLS = ["run", "show", "search"];
  const byId = (id) => document.getElementById(id);
  const count = (number) => number.toLocaleString("en");
  let run, matches, drawn;

  function drawMore() {
    const entry = (row) => Object.assign(document.createElement("details"), { innerHTML: row.html });
    byId("list").append(...matches.slice(drawn, (drawn += PAGE)).map(entry));
    byId("more").hidden = drawn >= matches.length;
    showCount();
  }

  /** It names the run and the filters too, since a printed page has no controls. */
  function showCount() {
    const { value: search } = byId("search");
    const filters = [byId("show").value !== "all" && byId("show").selectedOptions[0].text, search.trim() && `“${search.trim()}”`];
    const shown = Math.min(drawn, matches.length);
    const fitting = filters.some(Boolean) ? `${count(matches.length)} that fit (${filters.filter(Boolean).join(", ")}), among ` : "";
    byId("count").textContent = [
      `${byId("run").selectedOptions[0].text}: showing ${count(shown)} of ${fitting}${count(run.rows.length)} questions.`,
      run.total > run.rows.length ? `The run has ${count(run.total)}; --questions-csv writes them all.` : "",
      run.order,
    ].join(" ");
  }

  function filter() {
    const words = byId("search").value.replaceAll("*", "").toLowerCase().split(/\s+/).filter(Boolean);
    const kind = byId("show").value;
    const found = (row) => words.every((word) => row.words.includes(word));
    matches = run.rows.filter((row) => (kind === "all" || row.kinds.includes(kind)) && found(row));
    byId("list").replaceChildren();
    drawn = 0;
    drawMore();
  }

  function load() {
    run = JSON.parse(byId(`run-${byId("run").value}`).textContent);
    filter();
  }

  // A browser would restore the controls after this script has run, so the page keeps them itself.
  for (const id of CONTROLS) {
    const control = byId(id);
    control.value = history.state?.[id] ?? control.value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
    control.addEventListener("input", id === "run" ? load : filter);
  }
  const keep = () => history.replaceState(Object.fromEntries(CONTROLS.map((id) => [id, byId(id).value])), "");
  byId("questions").addEventListener("input", keep);
  addEventListener("hashchange", keep);
  byId("more").addEventListener("click", drawMore);
  load();
})();

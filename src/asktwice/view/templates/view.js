// Choosing a claim shows why right under it, and its line in the source. Without this script the reasons are listed below.
(() => {
  const viewOf = (element) => element.closest(".assessment");
  const linesOf = (view, key) => [...view.querySelectorAll(`.quoted[data-keys~="${key}"]`)];

  /** Scrolls the sources alone, so that the claim stays where it is. */
  function showLines(view, key) {
    const lines = linesOf(view, key);
    for (const each of view.querySelectorAll(".quoted")) each.classList.toggle("current", lines.includes(each));
    if (!lines.length) return;
    // The quotations come best first, and the lines in the source's order.
    const best = view.querySelector(`.finding[data-key="${key}"] blockquote p`)?.textContent ?? "";
    const line = lines.find((each) => best.includes(each.textContent)) ?? lines[0];
    const pane = view.querySelector(".pane");
    const box = pane.getBoundingClientRect();
    // Of a pane that is partly on screen, only that part counts.
    const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    const target = bottom - top > 100 ? top + (bottom - top) / 3 : box.top + box.height / 3;
    pane.scrollTop += line.getBoundingClientRect().top - target;
    return line;
  }

  function choose(claim, { toggle = true } = {}) {
    const view = viewOf(claim);
    const key = toggle && claim.classList.contains("current") ? null : claim.dataset.key;
    view.querySelector(".reply .finding")?.remove();
    for (const each of view.querySelectorAll(".claim")) {
      each.classList.toggle("current", each.dataset.key === key);
      if (each.hasAttribute("aria-expanded")) each.setAttribute("aria-expanded", each.dataset.key === key);
    }
    if (key !== null) {
      const why = view.querySelector(`.finding[data-key="${key}"]`).cloneNode(true);
      why.open = true;
      const block = claim.closest(".table, li, p, pre, h4");
      const row = claim.closest("tr");
      if (row && getComputedStyle(row).display === "block") claim.closest("td, th").append(why);
      else if (block.matches("li")) block.insertBefore(why, block.querySelector(":scope > ul, :scope > ol"));
      else block.after(why);
      why.scrollIntoView({ block: "nearest" });
      claim.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    showLines(view, key);
  }

  function goToClaim(view, key) {
    const claim = view.querySelector(`.claim[data-key="${key}"]`);
    if (!claim) return openList(view, `.finding[data-key="${key}"]`);
    claim.focus({ preventScroll: true });
    claim.scrollIntoView({ block: "center", inline: "center" });
    choose(claim, { toggle: false });
  }

  function openList(view, selector) {
    const list = view.querySelector(selector);
    list.open = list.closest(".fold").open = true;
    list.firstElementChild.focus();
    list.scrollIntoView({ block: "center" });
  }

  function goToLine(control) {
    const view = viewOf(control);
    const [pane, back] = [view.querySelector(".pane"), view.querySelector(".back")];
    pane.parentElement.scrollIntoView({ block: "nearest" });
    showLines(view, control.dataset.line)?.scrollIntoView({ block: "nearest" });
    pane.focus({ preventScroll: true });
    back.hidden = false;
    back.onclick = () => {
      back.hidden = true;
      control.focus({ preventScroll: true });
      control.scrollIntoView({ block: "center" });
    };
  }

  function act(target) {
    const control = target.closest(".claim, [data-claim], [data-line], [data-list], .finding > summary");
    if (!control) return;
    const view = viewOf(control);
    if (control.matches("summary")) showLines(view, control.parentElement.dataset.key);
    else if (control.matches("[data-claim]")) goToClaim(view, control.dataset.claim);
    else if (control.matches("[data-line]")) goToLine(control);
    else if (control.matches("[data-list]")) openList(view, ".in-doubt");
    // A drag that selects text is no choice.
    else if (getSelection().isCollapsed || !getSelection().containsNode(control, true)) choose(control);
  }

  // The sources open at the line that the gravest doubt was held against, once they have a size.
  customElements.define(
    "asktwice-sources",
    class extends HTMLElement {
      connectedCallback() {
        const sizes = new ResizeObserver(() => {
          if (!this.offsetHeight) return;
          sizes.disconnect();
          const first = viewOf(this).querySelector(".decision :is([data-claim], [data-line])");
          if (first) showLines(viewOf(this), first.dataset.claim ?? first.dataset.line);
        });
        sizes.observe(this);
      }
    },
  );

  document.addEventListener("click", (event) => act(event.target));
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".claim, .go") || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    act(event.target);
  });
  addEventListener("beforeprint", () => {
    for (const doubt of document.querySelectorAll(".more, .in-doubt, .in-doubt > .finding")) doubt.open = true;
  });
})();

// What is filtered, sorted and open lives in the URL alone, so a link, a reload and Back all work.

const DEFAULT_VIEW = { text: "", verdict: "", period: "", path: "", sort: "p", page: "", open: "" };
const redraws = [];

function currentView() {
  const stored = new URLSearchParams(location.hash.slice(1));
  const pairs = Object.entries(DEFAULT_VIEW).map(([name, usual]) => [
    name,
    stored.get(name) ?? usual,
  ]);
  return Object.fromEntries(pairs);
}

function remember(changes, isNewStep) {
  const view = { ...currentView(), ...changes };
  const changed = Object.entries(view).filter(([name, value]) => value !== DEFAULT_VIEW[name]);
  history[isNewStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(changed)}`);
}

function redraw() {
  const view = currentView();
  redraws.forEach((draw) => draw(view));
}

function go(changes, isNewStep = true) {
  remember({ page: "", ...changes }, isNewStep);
  redraw();
}

addEventListener("hashchange", redraw);
addEventListener("pageshow", redraw);

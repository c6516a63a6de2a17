// What was scanned, and the share: overall, over time and by folder.

const DELETED = "(deleted)";
const MOST_MONTHS = 18;

const interval = (share) => `${percent(share.low)} to ${percent(share.high)}`;

function foldersOf({ path, isDeleted }) {
  if (isDeleted) return [DELETED];
  const above = [...path.matchAll(/[^/]\//g)].map((it) => path.slice(0, it.index + 2));
  return above.length ? above : ["./"];
}

const placesOf = (part) => [...foldersOf(part), ...(part.isDeleted ? [] : [part.path])];
const periodsOf = ({ date }) => (date ? [date.slice(0, 4), date.slice(0, 7)] : []);

function showSummary() {
  showList("#scanned", data.scanned);
  showList("#gaps", data.gaps);
  showList("#notices", data.notices);
  const { share, counts } = data;
  const figures = [
    ["Watermarked findings", whole(counts.watermarked), "watermarked"],
    ["Possible findings", whole(counts.possible), "possible"],
    ["Flags expected by chance", rounded(data.expected), ""],
  ];
  if (share)
    figures.unshift([
      "The assistant's share",
      share.isConclusive ? percent(share.estimate) : "Unknown",
      "",
    ]);
  for (const [label, value, kind] of figures) {
    const parts = [element("dt", {}, label), element("dd", { class: kind }, value)];
    find("#figures").append(element("div", {}, parts));
  }
  for (const name of ["when", "shareInWords", "meaning", "rule"])
    find(`#${name}`).textContent = data[name];
  find("#closing").textContent = data.closing.join(" ");
  find("#notices summary").textContent = `Skipped, ignored or stale: ${whole(data.notices.length)}`;
}

function shareBar(share) {
  const bar = element("span", { class: "bar", "aria-hidden": true });
  if (!share.isConclusive) return bar;
  const [fill, range] = ["fill", "range"].map((kind) => element("span", { class: kind }));
  fill.style.width = `${100 * share.estimate}%`;
  range.style.left = `${100 * share.low}%`;
  range.style.width = `${100 * (share.high - share.low)}%`;
  bar.append(fill, range);
  return bar;
}

/** Rows that filter the findings. `parents` has each row's name, and that of the row it is under. */
function showTree(selector, filter, shares, parents, groupsOf, openAtFirst) {
  const flags = new Map();
  for (const row of data.rows.filter((it) => it.verdict in data.counts)) {
    for (const name of new Set(row.parts.flatMap(groupsOf)))
      flags.set(name, (flags.get(name) ?? 0) + 1);
  }
  const children = Map.groupBy([...parents.keys()].sort(), (name) => parents.get(name));

  function entry(name) {
    const share = Object.hasOwn(shares, name) && shares[name];
    const label =
      filter === "path" && parents.get(name) !== "./" ? name.slice(parents.get(name).length) : name;
    const words =
      share &&
      (share.isConclusive
        ? `${percent(share.estimate)} (${interval(share)})`
        : "too little evidence");
    const details = [
      share && `${words} of ${counted(share.lines, "line")}`,
      flags.has(name) && counted(flags.get(name), "finding"),
    ];
    const choose = button(
      [
        element("span", { class: "link" }, label),
        share ? shareBar(share) : "",
        element("small", {}, details.filter(Boolean).join(", ")),
      ],
      { class: "entry", "data-filter": filter, "data-name": name, "aria-pressed": false },
      () => {
        go({ [filter]: currentView()[filter] === name ? "" : name, text: "", verdict: "" });
        find("#findings").scrollIntoView();
        find("#findings").focus({ preventScroll: true });
      },
    );
    if (!children.has(name)) return element("li", {}, element("span", {}), choose);
    const inner = element("ul", { hidden: "" });
    const toggle = button(
      "",
      { class: "toggle", "aria-label": `Inside ${name}`, "aria-expanded": false },
      () => {
        if (!inner.hasChildNodes()) inner.append(...children.get(name).map(entry)); // Only now, for speed.
        inner.hidden = !inner.hidden;
        toggle.setAttribute("aria-expanded", !inner.hidden);
      },
    );
    const chosen = currentView()[filter];
    if (
      openAtFirst(name) ||
      (chosen !== name && chosen.startsWith(name)) ||
      children.get(parents.get(name)).length === 1
    )
      toggle.click();
    return element("li", {}, toggle, choose, inner);
  }

  find(selector).hidden = !parents.size;
  find(selector).append(element("ul", { class: "tree" }, (children.get("") ?? []).map(entry)));
}

function showChart() {
  const months = Object.keys(data.periods)
    .filter((name) => name.includes("-"))
    .sort();
  const isLong = months.length > MOST_MONTHS;
  const parents = new Map(months.map((month) => [month, isLong ? month.slice(0, 4) : ""]));
  for (const month of isLong ? months : []) parents.set(month.slice(0, 4), "");
  showTree("#chart", "period", data.periods, parents, periodsOf, () => false);
}

function showMap() {
  const parents = new Map();
  const chains = Object.keys(data.folders).map((path) =>
    foldersOf({ path, isDeleted: path === DELETED }),
  );
  for (const chain of [...chains, ...data.rows.flatMap((row) => row.parts.map(placesOf))]) {
    chain.forEach((name, depth) => parents.set(name, chain[depth - 1] ?? ""));
  }
  showTree("#map", "path", data.folders, parents, placesOf, (name) => name === "./");
}

showSummary();
showChart();
showMap();
redraws.push((view) => {
  for (const entry of document.querySelectorAll(".entry")) {
    entry.setAttribute("aria-pressed", view[entry.dataset.filter] === entry.dataset.name);
  }
});

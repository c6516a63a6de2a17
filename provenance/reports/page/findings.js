// The list of findings.

const ROWS_A_PAGE = 100;
const LABELS = {
  verdict: "Verdict",
  name: "Function",
  place: "Place",
  p: "p-value",
  tokens: "Tokens",
  commit: "Commit",
  date: "Date",
};
const columns = Object.keys(LABELS).filter((name) => data.rows.some((row) => row[name] !== ""));
let isPrinting = false;

const probability = (p) => (p < 0.001 ? p.toExponential(1) : rounded(p));
const openIds = (view) => new Set(view.open.split(".").filter(Boolean));

function sourceOf(part) {
  const lines = [[]];
  for (const [text, level] of part.source) {
    text.split("\n").forEach((piece, index) => {
      if (index) lines.push([]);
      lines.at(-1).push(level ? element("span", { "data-level": level }, piece) : piece);
    });
  }
  const [first, last] = part.marked ?? [0, 0];
  return element(
    "pre",
    { tabindex: 0 },
    lines.map((pieces, index) => {
      const line = part.line + index;
      return element(
        "span",
        { class: first <= line && line <= last ? "marked" : "", "data-line": line },
        pieces,
      );
    }),
  );
}

function detailOf(row) {
  const parts = row.parts.flatMap((part) => [
    element("p", { class: "quiet" }, part.caption),
    part.source ? sourceOf(part) : "",
  ]);
  return element(
    "tr",
    { class: "detail" },
    element("td", { colspan: columns.length }, element("p", {}, row.note), parts),
  );
}

function toggleDetail(row, opener) {
  const open = openIds(currentView());
  if (open.delete(row.id)) {
    opener.closest("tr").nextElementSibling.remove();
  } else {
    open.add(row.id);
    opener.closest("tr").after(detailOf(row));
  }
  opener.setAttribute("aria-expanded", open.has(row.id));
  remember({ open: [...open].join(".") }, false);
}

function tableRows(row, isOpen) {
  const cells = {
    ...row,
    verdict: element("span", { class: row.verdict }, row.verdict),
    name: button(row.name, { class: "link", "aria-expanded": isOpen }, (it) =>
      toggleDetail(row, it),
    ),
    p: probability(row.p),
    tokens: whole(row.tokens),
    commit: `${row.commit.slice(0, 10)} ${row.subject}`,
  };
  const line = element(
    "tr",
    {},
    columns.map((name) => element("td", { "data-label": LABELS[name] }, cells[name])),
  );
  return isOpen ? [line, detailOf(row)] : [line];
}

function chosenRows({ text, verdict, period, path, sort }) {
  const words = text.toLowerCase().split(/\s+/);
  const [column, direction] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const isChosen = (part) =>
    (!period || periodsOf(part).includes(period)) && (!path || placesOf(part).includes(path));
  return data.rows
    .filter((row) => (!verdict || row.verdict === verdict) && row.parts.some(isChosen))
    .filter((row) => words.every((word) => row.searched.includes(word)))
    .sort((a, b) => direction * ((a[column] > b[column]) - (a[column] < b[column])));
}

function showFindings(view) {
  const [rows, open] = [chosenRows(view), openIds(view)];
  const lastPage = Math.max(Math.ceil(rows.length / ROWS_A_PAGE), 1);
  const page = Math.min(Math.max(parseInt(view.page) || 1, 1), lastPage);
  const start = isPrinting ? 0 : (page - 1) * ROWS_A_PAGE;
  const shown = isPrinting ? rows : rows.slice(start, start + ROWS_A_PAGE);
  const lines = shown.flatMap((row) => tableRows(row, isPrinting || open.has(row.id)));
  find("tbody").replaceWith(element("tbody", {}, lines));
  find("table").hidden = !rows.length;
  find("#count").textContent = rows.length
    ? `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(rows.length)}`
    : "No finding matches";
  for (const [id, to] of [
    ["#previous", page - 1],
    ["#next", page + 1],
  ]) {
    Object.assign(find(id), {
      hidden: lastPage === 1,
      disabled: to < 1 || to > lastPage,
      value: to,
    });
  }
  find("#filter").value = view.text;
  find("#verdict").value = view.verdict;
  find("#chosen").replaceChildren(
    ...["period", "path"]
      .filter((name) => view[name])
      .map((name) =>
        button(`${view[name]} ×`, { "aria-label": `Stop filtering by ${view[name]}` }, () =>
          go({ [name]: "" }),
        ),
      ),
  );
  for (const header of document.querySelectorAll("th")) {
    const { column } = header.dataset;
    header.setAttribute(
      "aria-sort",
      { [column]: "ascending", [`-${column}`]: "descending" }[view.sort] ?? "none",
    );
  }
}

function setPrinting(state) {
  isPrinting = state;
  find("#notices").open = state;
  redraw();
}

function setUpFindings() {
  data.rows.forEach((row, number) => {
    const names = row.parts.map((part) => `${part.name}\n${part.path}\n${part.caption}`);
    row.id = String(number);
    row.searched = [row.place, row.commit, row.subject, ...names].join("\n").toLowerCase();
  });
  for (const column of columns) {
    const sort = () => go({ sort: currentView().sort === column ? `-${column}` : column });
    find("thead tr").append(
      element("th", { scope: "col", "data-column": column }, button(LABELS[column], {}, sort)),
    );
  }
  for (const verdict of new Set(data.rows.map((row) => row.verdict))) {
    find("#verdict").append(element("option", {}, verdict));
  }
  find("#list").hidden = !data.rows.length;
  find("#nothing").hidden = Boolean(data.rows.length);
  find("#colours").hidden = !data.hasColours;
  // A word's first letter is a step for Back, and its others are not.
  find("#filter").addEventListener("input", ({ target }) =>
    go({ text: target.value }, !currentView().text),
  );
  find("#verdict").addEventListener("change", ({ target }) => go({ verdict: target.value }));
  for (const id of ["#previous", "#next"])
    find(id).addEventListener("click", () => go({ page: find(id).value }));
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  matchMedia("print").addEventListener("change", ({ matches }) => setPrinting(matches));
}

setUpFindings();
redraws.push(showFindings);
redraw();

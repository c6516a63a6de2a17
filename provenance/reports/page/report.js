"use strict";

const ROWS_A_PAGE = 100;
const MOST_BARS = 48;
const COLUMNS = {
  verdict: "Verdict", name: "Function", path: "Place", p: "p-value",
  tokens: "Tokens", commit: "Commit", date: "Date",
};
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const view = { column: "p", direction: 1, page: 0 };

const whole = (number) => number.toLocaleString("en");
const rounded = (number) => number.toLocaleString("en", { maximumSignificantDigits: 2 });
const percent = (part, total) => `${rounded((100 * part) / (total || 1))}%`;
const probability = (p) => (p < 0.001 ? p.toExponential(1) : rounded(p));
const sum = (one, other) => one.map((value, index) => value + other[index]);

// Strings become text nodes, so nothing from a repository is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}
const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function button(label, attributes, action) {
  const made = element("button", attributes, label);
  made.addEventListener("click", () => action(made));
  return made;
}

function showSummary() {
  const figures = [
    ["Watermarked", whole(data.counts.watermarked), "watermarked"],
    ["Possible", whole(data.counts.possible), "possible"],
    ["More flags from pooling", whole(data.pooled), ""],
    ["Flags expected by chance", rounded(data.expected), ""],
  ];
  for (const [label, value, kind] of figures) {
    const parts = [element("dt", {}, label), element("dd", { class: kind }, value)];
    find("#figures").append(element("div", {}, parts));
  }
  find("#closing").textContent = data.closing.join(" ");
  find("#rate").textContent = data.rate;
  find("#colours").hidden = !data.hasColours;
  find("#notices").hidden = !data.notices.length;
  find("#notices summary").textContent = `Skipped, ignored or stale: ${whole(data.notices.length)}`;
  filled(find("#notices ul"), {}, data.notices.map((text) => element("li", {}, text)));
}

function periods() {
  const index = (month) => 12 * Number(month.slice(0, 4)) + Number(month.slice(5)) - 1;
  const months = Object.entries(data.months).map(([month, lines]) => [index(month), lines]);
  const [first, last] = [months[0][0], months.at(-1)[0]];
  const length = [1, 3, 12].find((step) => (last - first) / step < MOST_BARS) ?? 120;
  const found = [];
  for (let start = first - (first % length); start <= last; start += length) {
    const [year, month] = [Math.floor(start / 12), start % 12];
    const suffix = { 1: `-${String(month + 1).padStart(2, "0")}`, 3: ` Q${month / 3 + 1}` };
    const inside = months.filter(([at]) => start <= at && at < start + length);
    const lines = inside.map(([, counts]) => counts).reduce(sum, [0, 0, 0]);
    found.push({ label: year + (suffix[length] ?? ""), lines });
  }
  return found;
}

function showChart() {
  find("#time").hidden = !Object.keys(data.months).length;
  if (find("#time").hidden) return;
  const bars = periods();
  const highest = Math.max(...bars.map(({ lines }) => (lines[0] + lines[1]) / (lines[2] || 1)));
  const top = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((share) => share >= highest) ?? 1;
  const [left, base, height, step] = [44, 210, 195, 466 / bars.length];
  const width = Math.min(0.8 * step, 60);
  const chart = shape("svg", { viewBox: "0 0 540 236", role: "list" });
  for (const part of [0, 0.5, 1]) {
    const y = base - part * height;
    chart.append(
      shape("line", { x1: left, x2: 510, y1: y, y2: y }),
      shape("text", { x: left - 6, y: y + 4, "text-anchor": "end" }, percent(part * top, 1)),
    );
  }
  bars.forEach(({ label, lines: [marked, possible, total] }, number) => {
    const middle = left + (number + 0.5) * step;
    const [solid, faint] = [marked, possible].map((lines) => (height * lines) / (total || 1) / top);
    const x = middle - width / 2;
    const words = `${label}: ${percent(marked, total)} of ${whole(total)} lines watermarked`;
    chart.append(shape("g", { role: "listitem", "aria-label": words },
      shape("title", {}, words),
      shape("rect", { class: "watermarked", x, width, y: base - solid, height: solid }),
      shape("rect", { class: "possible", x, width, y: base - solid - faint, height: faint }),
    ));
    if (number % Math.ceil(bars.length / 6) === 0) {
      chart.append(shape("text", { x: middle, y: base + 18, "text-anchor": "middle" }, label));
    }
  });
  find("#chart").append(chart);
}

function folderTree() {
  const node = (path) => ({ path, lines: [0, 0, 0], children: new Map() });
  const root = node("");
  for (const [path, lines] of Object.entries(data.files)) {
    let parent = root;
    for (const name of path.split("/").filter(Boolean)) {
      if (!parent.children.has(name)) parent.children.set(name, node(path));
      parent = parent.children.get(name);
      parent.lines = sum(parent.lines, lines);
    }
  }
  return root;
}

function mapEntry(tag, label, [marked, possible, total]) {
  const parts = Object.entries({ watermarked: marked, possible }).map(([kind, lines]) => {
    const part = element("span", { class: kind });
    part.style.width = `${(100 * lines) / total}%`;
    return part;
  });
  const title = `${whole(marked)} of ${whole(total)} lines watermarked`;
  const bar = element("span", { class: "bar" }, parts);
  return element(tag, { class: "entry", title }, label, bar, element("span", {}, percent(marked, total)));
}

// A folder's entries are made when it is first opened, which keeps a large report quick.
function mapEntries(folder) {
  const entries = [...folder.children].sort(([, a], [, b]) => b.lines[0] - a.lines[0]);
  return entries.map(([name, child]) => {
    if (!child.children.size) {
      return mapEntry("div", button(name, { class: "link" }, () => filterBy(child.path)), child.lines);
    }
    const summary = mapEntry("summary", element("span", {}, `${name}/`), child.lines);
    const details = element("details", {}, summary);
    details.addEventListener("toggle", () => filled(details, {}, mapEntries(child)), { once: true });
    details.open = entries.length === 1;
    return details;
  });
}

function filterBy(text) {
  find("#filter").value = text;
  find("#filter").focus();
  showPage(0);
}

function sourceOf(row) {
  const lines = [[]];
  for (const [text, level] of row.source) {
    text.split("\n").forEach((part, index) => {
      if (index) lines.push([]);
      lines.at(-1).push(level ? element("span", { "data-level": level }, part) : part);
    });
  }
  const [first, last] = row.marked ?? [0, 0];
  return element("pre", { tabindex: 0 }, lines.map((parts, index) => {
    const line = row.line + index;
    const kind = first <= line && line <= last ? "marked" : "";
    return element("span", { class: kind, "data-line": line }, parts);
  }));
}

function toggleDetail(row, opener) {
  const line = opener.closest("tr");
  const wasOpen = opener.getAttribute("aria-expanded") === "true";
  opener.setAttribute("aria-expanded", !wasOpen);
  if (wasOpen) return line.nextElementSibling.remove();
  const note = [`Watermark '${row.watermark}'`, row.note].filter(Boolean).join("; ");
  const members = element("ul", {}, (row.members ?? []).map((text) => element("li", {}, text)));
  const parts = [element("p", {}, `${note}.`), row.source ? sourceOf(row) : members];
  line.after(element("tr", { class: "detail" }, element("td", { colspan: 7 }, parts)));
}

function tableRow(row) {
  const opener = button(row.name, { class: "link", "aria-expanded": false }, (it) => toggleDetail(row, it));
  const cells = [
    element("span", { class: row.verdict }, row.verdict), opener, row.path,
    probability(row.p), whole(row.tokens), row.commit.slice(0, 10), row.date,
  ];
  return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
}

function showPage(page) {
  const [text, verdict] = [find("#filter").value.toLowerCase(), find("#verdict").value];
  const { column, direction } = view;
  const rows = data.rows
    .filter((row) => !verdict || row.verdict === verdict)
    .filter((row) => `${row.name}\n${row.path}\n${row.commit}`.toLowerCase().includes(text))
    .sort((a, b) => direction * ((a[column] > b[column]) - (a[column] < b[column])));
  const start = page * ROWS_A_PAGE;
  const end = Math.min(start + ROWS_A_PAGE, rows.length);
  view.page = page;
  find("tbody").replaceChildren(...rows.slice(start, end).map(tableRow));
  find("#count").textContent = rows.length
    ? `${whole(start + 1)} to ${whole(end)} of ${whole(rows.length)}` : "No findings";
  find("#previous").disabled = !page;
  find("#next").disabled = end === rows.length;
  for (const header of document.querySelectorAll("th")) {
    const order = direction > 0 ? "ascending" : "descending";
    header.setAttribute("aria-sort", header.dataset.column === column ? order : "none");
  }
}

function setUpTable() {
  for (const [column, label] of Object.entries(COLUMNS)) {
    const sort = button(label, {}, () => {
      Object.assign(view, { column, direction: view.column === column ? -view.direction : 1 });
      showPage(0);
    });
    find("thead tr").append(element("th", { scope: "col", "data-column": column }, sort));
  }
  for (const verdict of new Set(data.rows.map((row) => row.verdict))) {
    find("#verdict").append(element("option", {}, verdict));
  }
  find("#filter").addEventListener("input", () => showPage(0));
  find("#verdict").addEventListener("change", () => showPage(0));
  find("#previous").addEventListener("click", () => showPage(view.page - 1));
  find("#next").addEventListener("click", () => showPage(view.page + 1));
}

showSummary();
showChart();
filled(find("#map"), {}, mapEntries(folderTree()));
setUpTable();
showPage(0);

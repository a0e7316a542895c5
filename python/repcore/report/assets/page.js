"use strict";

const LONG_CELL = 36;

const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function setUpTable(figure) {
  const columns = dataOf(figure);
  if (!columns.length) return;
  const pageRows = Number(figure.dataset.pageRows);
  const [filter, status, previous, next] = ["input", "output", ".previous", ".next"].map(
    (selector) => figure.querySelector(selector),
  );
  const order = columns[0].cells.map((_, row) => row);
  let searchable = null;
  let matching = order;
  let start = 0;

  function draw() {
    const body = figure.querySelector("tbody");
    body.replaceChildren();
    const shown = matching.slice(start, start + pageRows);
    for (const row of shown) {
      const line = body.insertRow();
      for (const column of columns) {
        const cell = line.insertCell();
        cell.textContent = column.cells[row];
        if (column.numbers) cell.className = "number";
        else if (column.cells[row].length > LONG_CELL) cell.className = "long";
      }
    }
    if (!filter) return;
    const [from, to, all] = [start + 1, start + shown.length, matching.length].map((number) =>
      number.toLocaleString("en"),
    );
    status.value = shown.length ? `${from}–${to} of ${all}` : "No row matches";
    previous.disabled = start === 0;
    next.disabled = start + pageRows >= matching.length;
  }

  function select() {
    const query = plain(filter?.value.trim() ?? "");
    if (query) {
      searchable ??= columns[0].cells.map((_, row) =>
        plain(columns.map((column) => column.cells[row]).join("\n")),
      );
    }
    matching = query ? order.filter((row) => searchable[row].includes(query)) : order;
    start = 0;
    draw();
  }

  const headers = [...figure.querySelectorAll("th")];
  headers.forEach((header, index) =>
    header.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const { cells, numbers } = columns[index];
      const keys = numbers ?? cells.map((cell) => (cell === "–" ? null : cell));
      const compare = numbers ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
      // What was not measured comes last in both directions.
      order.sort((a, b) =>
        keys[a] === null || keys[b] === null
          ? (keys[a] === null) - (keys[b] === null)
          : sign * compare(keys[a], keys[b]),
      );
      select();
    }),
  );
  filter?.addEventListener("input", select);
  previous?.addEventListener("click", () => ((start -= pageRows), draw()));
  next?.addEventListener("click", () => ((start += pageRows), draw()));
  draw();
}

function drawChart(figure) {
  const plot = figure.querySelector(".plot");
  if (plot.data) return;
  const { data, layout } = dataOf(figure);
  Plotly.newPlot(plot, data, layout, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    toImageButtonOptions: { format: "svg" },
  });
}

document.querySelectorAll("figure.table").forEach(setUpTable);

// A phone has no pointer to rest on a dot, so a tap names the nearest.
for (const map of document.querySelectorAll("figure.map")) {
  const dots = [...map.querySelectorAll("circle")];
  map.querySelector("svg").addEventListener("click", (event) => {
    const distances = dots.map((dot) => {
      const { x, y, width } = dot.getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + width / 2 - event.clientY);
    });
    map.querySelector("output").value = dots[distances.indexOf(Math.min(...distances))].textContent;
  });
}

// A chart is drawn as it nears the screen, so that a long report opens at once.
const charts = document.querySelectorAll("figure.chart");
const observer = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && drawChart(entry.target)),
  { rootMargin: "1000px" },
);

function watchCharts() {
  charts.forEach((figure) => observer.observe(figure));
  addEventListener("beforeprint", () => charts.forEach(drawChart));
}

async function runPacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(unpacked).text();
  document.body.append(script);
}

const packed = document.getElementById("packed");
if (packed) runPacked(packed.textContent).then(watchCharts);
else watchCharts();

// In a notebook's frame, following a link would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.open = true;
    section.scrollIntoView();
  });
}

"use strict";

const ROW = 26; // --row in page.css
const MARGIN = 8; // rows that are drawn beyond the view
const MAX_LANES = 16;
const MAX_ARROWS = 300; // drawn at once
const MAX_LINKS = 12; // listed for one event
const MAX_TEXT_LENGTH = 400; // in a row; the details have all of it
const HUES = 7;

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("run").textContent);
const view = $("view");

const HEADINGS = new Set(["step", "mark", "crash", "stop", "restart"]);
const DEVIATIONS = new Set(["fault", "pause", "stall", "switch", "crash", "stop", "failure"]);

// The marks on a lane: a path around the origin, and its classes.
const circle = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const MARKS = {
  write: [circle(3.8), "solid"],
  event: [circle(3.4), "hollow"],
  log: ["M-4 -2.5h8M-4 2.5h8", ""],
  native: [circle(1.5), "solid"],
  switch: ["M-6 -3h12l-3 -3M6 3h-12l3 3", "warn"],
  pause: ["M-3 -5v10M3 -5v10", "warn thick"],
  stall: ["M-4.5 -6h9l-9 12h9z", "warn solid"],
  resume: ["M-3.5 -5l8 5l-8 5z", "warn solid"],
  fault: ["M0 -6l6 6l-6 6l-6 -6z", "bad solid"],
  crash: ["M-5 -5l10 10M5 -5l-10 10", "bad thick"],
  stop: ["M-4 -4h8v8h-8z", "warn solid"],
  restart: ["M-5 -3.5h10l-5 8z", "solid"],
  failure: [circle(7) + "M0 -3.5v3.7M0 3.4v.1", "bad hollow"],
};

const state = {
  rows: [], // the events that are shown
  deviations: [], // among those
  lanes: [], // {name, process, hue}
  spans: [], // {lane, from, to, style}, by row
  arrows: [], // {from, to}, as events
  laneWidth: 0,
  selected: null,
  query: "",
  matches: [],
  native: run.native,
  byTask: false,
};

// Building the document. Strings become text nodes, and never markup.

function html(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function path(d, className, x = 0, y = 0) {
  const node = document.createElementNS($("graph").namespaceURI, "path");
  node.setAttribute("d", d);
  node.setAttribute("class", className);
  node.setAttribute("transform", `translate(${x} ${y})`);
  return node;
}

function highlightMatch(text) {
  const at = state.query ? text.toLowerCase().indexOf(state.query) : -1;
  if (at < 0) return [text];
  const end = at + state.query.length;
  return [text.slice(0, at), html("mark", "", text.slice(at, end)), text.slice(end)];
}

const toOneLine = (text) => text.slice(0, MAX_TEXT_LENGTH).replace(/\s*[\r\n]\s*/g, " ⏎ ");
// Goroutines' names differ at their ends: "go pool.(*Pool).start#2".
const shortenName = (name) => name.replace(/^go [^.]*\.(\(.*\)\.)?/, "go ");
const formatEvent = (e) => (e.on ? `${e.on}: ${e.text}` : e.text);

// Preparing the events.

function linkEvents() {
  const byNumber = new Map();
  let heading = null;
  for (const e of run.events) {
    byNumber.set(e.n, e);
    e.task = run.tasks[e.task];
    e.location = run.locations[e.location];
    e.heading = HEADINGS.has(e.kind);
    e.under = heading;
    if (e.heading) heading = e;
    e.to = [];
    e.from = (e.from ?? []).map((n) => byNumber.get(n)).filter(Boolean);
    for (const source of e.from) {
      source.to.push(e);
      state.arrows.push({ from: source, to: e });
    }
    const who = e.heading ? "" : `${e.task.name}\n${e.task.process}\n${e.location.name}`;
    e.words = `${formatEvent(e)}\n${who}\n#${e.n}\n${e.kind}`.toLowerCase();
  }
  state.byTask = new Set(run.events.filter((e) => !e.heading && e.kind !== "failure").map((e) => e.task.process)).size < 2;
}

function assignLanes() {
  const lanes = new Map();
  const laneOf = (process, name) => {
    let key = JSON.stringify([process, name]);
    if (!lanes.has(key) && lanes.size >= MAX_LANES - 1) [key, process, name] = ["", "", "(others)"];
    if (!lanes.has(key)) {
      const hue = key === "" || name === "test" ? "neutral" : `hue${lanes.size % HUES}`;
      lanes.set(key, { index: lanes.size, name, process, hue });
    }
    return lanes.get(key);
  };
  for (const e of state.rows) {
    const name = state.byTask ? e.task.lane : e.task.process;
    if (e.kind === "failure") e.lane = lanes.get(JSON.stringify([e.task.process, name])); // a check needs none
    else if (!e.heading) e.lane = laneOf(e.task.process, name);
    else if (e.target && !state.byTask) laneOf(e.target, e.target);
  }
  state.lanes = [...lanes.values()];
}

const lanesOf = (e) => (e.heading ? state.lanes.filter((lane) => lane.process === e.target) : e.lane ? [e.lane] : []);

// findSpans finds the stretches in which a process lives or is down, and a task runs or is held.
function findSpans() {
  const spans = [];
  const open = (lane, from, style) => spans[spans.push({ lane, from, to: state.rows.length, style }) - 1];
  const lives = new Map(state.lanes.map((lane) => [lane, open(lane, -1, "life")]));
  const held = new Map();
  let busy = null;
  state.rows.forEach((e, row) => {
    if (e.kind === "crash" || e.kind === "restart") {
      for (const lane of lanesOf(e)) {
        lives.get(lane).to = row;
        lives.set(lane, open(lane, row, e.kind === "crash" ? "down" : "life"));
      }
      for (const [task, span] of held) if (task.process === e.target && held.delete(task)) span.to = row;
    }
    if (!e.lane) {
      busy = null;
      return;
    }
    if (held.has(e.task)) held.get(e.task).to = row;
    held.delete(e.task);
    if (e.kind === "pause" || e.kind === "stall" || (e.kind === "switch" && e.location.name)) held.set(e.task, open(e.lane, row, "held"));
    if (busy?.task !== e.task || busy.time !== e.time) busy = Object.assign(open(e.lane, row, "busy"), { task: e.task, time: e.time });
    busy.to = row;
  });
  state.spans = spans.filter((span) => span.to > span.from);
}

function arrange() {
  state.rows = run.events.filter((e) => state.native || e.kind !== "native");
  for (const e of run.events) e.row = -1;
  state.rows.forEach((e, row) => (e.row = row));
  state.deviations = state.rows.filter(isDeviation);
  assignLanes();
  findSpans();
  $("by-task").setAttribute("aria-pressed", state.byTask);
  $("native").setAttribute("aria-pressed", state.native);
  $("sheet").style.height = `${state.rows.length * ROW}px`;
  measure();
  findMatches();
}

function measure() {
  const count = Math.max(state.lanes.length, 1);
  const longest = (lengthOf) => state.rows.reduce((most, e) => Math.max(most, lengthOf(e)), 3);
  const widestName = Math.max(0, ...state.lanes.map((lane) => shortenName(lane.name).length)) * 7.5 + 10;
  const preferredWidth = Math.min(Math.max(widestName, 72), 130);
  const availableSize = Math.floor((view.clientWidth * 0.42) / count);
  const narrow = availableSize < Math.min(preferredWidth, 64);
  state.laneWidth = narrow ? Math.max(Math.min(availableSize, 44), 18) : Math.floor(Math.min(preferredWidth, availableSize));
  const sizes = {
    "--number": longest((e) => String(e.n).length) * 8 + 18,
    "--time": longest((e) => e.time.length) * 8 + 18,
    "--lane": state.laneWidth,
    "--lanes": state.laneWidth * count + 10,
  };
  for (const [name, pixels] of Object.entries(sizes)) $("chart").style.setProperty(name, `${pixels}px`);
  $("lanes").className = narrow ? "narrow" : "";
  $("lanes").replaceChildren(...state.lanes.map((lane) => Object.assign(html("span", lane.hue, shortenName(lane.name)), { title: lane.name })));
}

// Drawing what is in view.

function drawRow(e, topmost) {
  const newTime = topmost || state.rows[e.row - 1].time !== e.time;
  const row = html("div", `row ${e.kind}${e.heading ? " heading" : ""}${DEVIATIONS.has(e.kind) ? " deviation" : ""}`,
    html("span", "number", String(e.n)),
    html("span", "time", newTime && e.time),
    html("span", "what",
      e.step && html("span", "tag count", String(e.step)),
      e.on && html("span", "tag", ...highlightMatch(e.on)),
      html("span", "text", ...highlightMatch(toOneLine(e.text))),
      e.highlighted && Object.assign(html("span", "tag needed", run.ablated ? "needed" : "deviation"), { title: run.legend })),
    html("span", "at", ...highlightMatch(e.heading ? "" : e.location.name)));
  row.id = `event-${e.n}`;
  row.setAttribute("role", "option");
  row.setAttribute("aria-selected", e === state.selected);
  row.setAttribute("aria-posinset", e.row + 1);
  row.setAttribute("aria-setsize", state.rows.length);
  row.onclick = () => select(e);
  return row;
}

function drawGraph(first, last) {
  const x = (lane) => (lane.index + 0.5) * state.laneWidth;
  // Far ends are drawn as if just out of view: browsers are slow with long dashed lines.
  const y = (row) => (Math.min(Math.max(row, first - MARGIN), last + MARGIN) - first + 0.5) * ROW;
  const shapes = [];
  for (const { lane, from, to, style } of state.spans) {
    const clear = style === "held" ? 9 : 0; // of the marks at its ends
    if (to >= first && from <= last) shapes.push(path(`M${x(lane)} ${y(from) + clear}V${y(to) - clear}`, `${lane.hue} ${style}`));
  }
  const inView = (e) => e.row >= first && e.row <= last;
  const lit = (a) => a.from === state.selected || a.to === state.selected;
  const arrows = [...state.arrows.filter(lit), ...state.arrows.filter((a) => !lit(a) && (inView(a.from) || inView(a.to)))];
  for (const a of arrows.slice(0, MAX_ARROWS).reverse()) {
    const [x1, y1, x2, y2] = [x(a.from.lane), y(a.from.row), x(a.to.lane), y(a.to.row)];
    // It leaves one lane sideways, runs down beside it, and enters the other sideways.
    const out = x2 < x1 ? -1 : 1;
    const into = x2 === x1 ? -1 : out;
    const track = x1 + out * Math.min(state.laneWidth / 2, 16 + (a.from.row % 4) * 5);
    const bend = Math.min(7, (y2 - y1) / 2, state.laneWidth / 6);
    const tip = x2 - into * 7;
    const line = `M${x1} ${y1}H${track - out * bend}Q${track} ${y1} ${track} ${y1 + bend}V${y2 - bend}Q${track} ${y2} ${track + into * bend} ${y2}H${tip}`;
    const style = lit(a) ? "arrow lit" : "arrow";
    shapes.push(path(line, style), path(`M0 0l${-into * 5} -2.8v5.6z`, `${style} head solid`, tip, y2));
  }
  for (const e of state.rows.slice(first, last + 1)) {
    const mark = MARKS[e.kind === "event" && e.write ? "write" : e.kind];
    if (mark) for (const lane of lanesOf(e)) shapes.push(path(mark[0], `${lane.hue} ${mark[1]}`, x(lane), y(e.row)));
  }
  $("graph").style.top = `${first * ROW}px`;
  $("graph").style.height = `${(last - first + 1) * ROW}px`;
  $("graph").replaceChildren(...shapes);
}

// drawMap draws the whole run as a strip beside the scroll bar.
function drawMap() {
  const map = $("map");
  const [width, height] = [map.clientWidth, map.clientHeight];
  [map.width, map.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = map.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const scale = height / Math.max(state.rows.length, view.clientHeight / ROW);
  const paint = (colour, events, x, w) => {
    map.style.color = `var(${colour})`;
    pen.fillStyle = getComputedStyle(map).color;
    for (const top of new Set(events.map((e) => Math.min(Math.floor(e.row * scale), height - 3)))) pen.fillRect(x, top, w, Math.max(scale, 3));
  };
  paint("--rule", [], 0, 0);
  pen.fillRect(0, (view.scrollTop / ROW) * scale, width, Math.max((view.clientHeight / ROW) * scale, 4));
  paint("--accent", state.matches, width / 2, width / 2);
  paint("--warn", state.deviations, 1, width / 2);
  paint("--bad", state.deviations.filter((e) => ["fault", "crash", "failure"].includes(e.kind)), 1, width / 2);
}

function draw() {
  if (state.rows.length === 0) {
    $("graph").replaceChildren();
    $("rows").replaceChildren(html("p", "empty", "The run has no events to show."));
    return;
  }
  const top = Math.floor(view.scrollTop / ROW);
  const first = Math.max(top - MARGIN, 0);
  const last = Math.min(top + Math.ceil(view.clientHeight / ROW) + MARGIN, state.rows.length - 1);
  const topmost = Math.ceil(view.scrollTop / ROW);
  drawMap(); // it measures, which is slow once the rows have changed
  $("rows").style.top = `${first * ROW}px`;
  $("rows").replaceChildren(...state.rows.slice(first, last + 1).map((e) => drawRow(e, e.row === 0 || e.row === topmost)));
  drawGraph(first, last);
}

// The details.

function drawSource(location) {
  const indent = Math.min(...location.code.filter((line) => line.trim()).map((line) => line.search(/[^\t]/)));
  return html("div", "box source", ...location.code.map((line, i) =>
    html("pre", location.first + i === location.line ? "here" : "", html("span", "", String(location.first + i)), html("code", "", line.slice(indent)))));
}

function drawLinks(title, events) {
  if (events.length === 0) return [];
  const button = (e) => Object.assign(html("button", "link", `${e.n}  ${toOneLine(formatEvent(e))}`), { onclick: () => select(e, true) });
  const more = events.length - MAX_LINKS;
  return [html("h2", "", title), ...events.slice(0, MAX_LINKS).map(button), more > 0 && `and ${more} more`];
}

function drawDetails(e) {
  const facts = [["time", e.time]];
  if (!e.heading) facts.push(["process", e.task.process], ["task", e.task.name]);
  if (!e.heading && e.under) facts.push(["step", toOneLine(e.under.step ? `${e.under.step}  ${e.under.text}` : e.under.text)]);
  const { location } = e;
  $("details").replaceChildren(...[
    html("h2", "", `Event ${e.n}`),
    html("pre", "said", formatEvent(e)),
    e.highlighted && html("p", "why", `${run.legend[0].toUpperCase()}${run.legend.slice(1)}.`),
    html("dl", "", ...facts.flatMap(([name, value]) => [html("dt", "", name), html("dd", "", value)])),
    ...drawLinks("Sent by", e.from),
    ...drawLinks("Received by", e.to),
    location.name && Object.assign(html("h2", "", "Source"), { title: location.file }),
    location.code && drawSource(location),
    location.calls && html("pre", "calls", location.calls.join("\n")),
  ].filter(Boolean));
}

function drawFrame() {
  $("verdict").textContent = run.failed ? "FAIL" : "PASS";
  $("verdict").classList.toggle("failed", run.failed);
  for (const part of ["headline", "message", "origin"]) $(part).textContent = run[part];
  if (run.finalState) $("ending").append(html("h2", "", "When it failed"), html("pre", "", run.finalState.join("\n")));
  if (run.replay) $("ending").append(html("h2", "", "Replay"), html("pre", "box", run.replay));
  const kinds = new Set(run.events.map((e) => (e.kind === "event" && e.write ? "write" : e.kind)));
  const names = { write: "durable write", event: "other call", native: "Go operation" };
  for (const [kind, [shape, style]] of Object.entries(MARKS).filter(([kind]) => kinds.has(kind))) {
    const icon = $("graph").cloneNode();
    icon.removeAttribute("id");
    icon.append(path(shape, style, 9, 9));
    $("legend").append(html("li", "", icon, names[kind] ?? kind));
  }
  $("native").hidden = !kinds.has("native");
}

// Moving about.

function select(e, centre = false) {
  if (!e) return;
  state.selected = e;
  const [top, availableSize] = [e.row * ROW, view.clientHeight - ROW];
  if (top < view.scrollTop || top > view.scrollTop + availableSize) {
    view.scrollTop = centre ? top - availableSize / 2 : Math.min(Math.max(view.scrollTop, top - availableSize), top);
  }
  view.setAttribute("aria-activedescendant", `event-${e.n}`);
  draw();
  drawDetails(e);
  drawMatchCount();
}

// seek selects the nearest event in a direction that passes the test, and wraps around.
function seek(direction, test) {
  const count = state.rows.length;
  for (let i = 1; i <= count; i++) {
    const e = state.rows[(state.selected.row + direction * i + count) % count];
    if (test(e)) return select(e, true);
  }
}

const move = (by) => select(state.rows[Math.min(Math.max(state.selected.row + by, 0), state.rows.length - 1)]);
const isMatch = (e) => state.query !== "" && e.words.includes(state.query);
const isDeviation = (e) => DEVIATIONS.has(e.kind);

function findMatches() {
  state.query = $("search").value.trim().toLowerCase();
  state.matches = state.rows.filter(isMatch);
}

function drawMatchCount() {
  const [count, at] = [state.matches.length, state.matches.indexOf(state.selected) + 1];
  $("matches").value = !state.query ? `${state.rows.length} events` : at ? `${at} of ${count}` : count === 1 ? "1 match" : `${count || "no"} matches`;
}

function toggle(setting) {
  state[setting] = !state[setting];
  arrange();
  const n = state.selected?.n ?? 0;
  state.selected = null;
  select(state.rows.find((e) => e.n >= n) ?? state.rows.at(-1), true);
  draw();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  draw();
}

const page = () => Math.floor(view.clientHeight / ROW) - 1;
const KEYS = new Map(Object.entries({
  ArrowDown: () => move(1),
  j: () => move(1),
  ArrowUp: () => move(-1),
  k: () => move(-1),
  PageDown: () => move(page()),
  PageUp: () => move(-page()),
  End: () => move(Infinity),
  Home: () => move(-Infinity),
  ArrowLeft: () => select(state.selected.from[0], true),
  ArrowRight: () => select(state.selected.to[0], true),
  "]": () => seek(1, (e) => e.heading),
  "[": () => seek(-1, (e) => e.heading),
  f: () => seek(1, isDeviation),
  F: () => seek(-1, isDeviation),
  n: () => seek(1, isMatch),
  N: () => seek(-1, isMatch),
  "/": () => $("search").select(),
  l: () => toggle("byTask"),
  g: () => toggle("native"),
  t: toggleTheme,
  "?": () => $("keys").showModal(),
}));

function onKey(key) {
  if (key.ctrlKey || key.metaKey || key.altKey || $("keys").open || !state.selected) return;
  if (key.target === $("search")) {
    if (key.key === "Enter") seek(key.shiftKey ? -1 : 1, isMatch);
    else if (key.key === "Escape") view.focus();
    else return;
  } else if (KEYS.has(key.key) && key.target !== $("message")) {
    KEYS.get(key.key)();
  } else {
    return;
  }
  key.preventDefault();
}

function listen() {
  addEventListener("keydown", onKey);
  view.onscroll = draw;
  new ResizeObserver(() => { measure(); draw(); }).observe(view);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  $("search").oninput = () => {
    findMatches();
    select(state.matches.find((e) => e.row >= state.selected.row) ?? state.matches[0] ?? state.selected, true);
  };
  $("map").onclick = (click) => {
    const rows = Math.max(state.rows.length, view.clientHeight / ROW);
    select(state.rows[Math.min(Math.floor((click.offsetY / $("map").clientHeight) * rows), state.rows.length - 1)], true);
  };
  for (const [id, key] of [["next-deviation", "f"], ["by-task", "l"], ["native", "g"], ["theme", "t"], ["show-keys", "?"]]) {
    $(id).onclick = () => (state.selected || key !== "f") && KEYS.get(key)();
  }
}

linkEvents();
drawFrame();
arrange();
listen();
select(state.rows.find((e) => e.highlighted) ?? state.rows.find(isDeviation) ?? state.rows[0], true);
draw();
view.focus();

// What the page adds where scripts run: flame graphs to explore, buttons that copy, and links that
// open folds. Names are only ever handled as text.
"use strict";

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function showBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB"];
  let unit = 0;
  for (; Math.abs(bytes) >= 1024 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit ? 1 : 0)} ${units[unit]}`;
}

// They are in the page in the order of a walk: each before those that it calls.
function framesOf(area) {
  const path = [];
  return [...area.children].map(box => {
    const [x, width, depth] = ["--x", "--w", "--d"].map(key => +box.style.getPropertyValue(key));
    const frame = {box, x, width, depth, parent: path[depth - 1], children: []};
    frame.parent?.children.push(frame);
    path[depth] = frame;
    box.tabIndex = depth ? -1 : 0;
    box.setAttribute("role", "button");
    return frame;
  });
}

function isWithin(frame, outer) {
  while (frame.depth > outer.depth) frame = frame.parent;
  return frame === outer;
}

function neighbour(frame, key) {
  const row = frame.parent?.children.filter(other => !other.box.hidden) ?? [];
  return {
    ArrowUp: frame.parent,
    ArrowDown: frame.children.find(child => !child.box.hidden),
    ArrowLeft: row[row.indexOf(frame) - 1],
    ArrowRight: row[row.indexOf(frame) + 1],
  }[key];
}

// A match within a match is marked, but not added again.
function markMatches(frames, text) {
  let sum = 0, count = 0, outer = Infinity;
  for (const frame of frames) {
    const name = frame.box.firstChild.textContent.toLowerCase();
    const matches = frame.depth > 0 && text !== "" && name.includes(text.toLowerCase());
    frame.box.classList.toggle("match", matches);
    if (frame.depth <= outer) {
      outer = matches ? frame.depth : Infinity;
      sum += matches ? +frame.box.dataset.bytes : 0;
    }
    count += matches;
  }
  return {sum, count};
}

function enliven(figure) {
  const area = figure.querySelector(".frames");
  const back = element("button", {textContent: "Back", disabled: true});
  const search = element("input", {type: "search", placeholder: "Search", ariaLabel: "Search"});
  const found = element("output", {className: "found"});
  const detail = element("output", {
    className: "detail",
    textContent: "Tap a frame to read it and zoom in. Keys: arrows, Enter, Escape.",
  });
  const tools = element("div", {className: "tools"});
  tools.append(back, search, found);
  area.parentElement.before(tools);
  // Below, or a long name would move the frames from under the finger that is tapping one.
  area.parentElement.after(detail);
  area.parentElement.tabIndex = -1;  // Firefox would stop there too, as it scrolls
  area.firstChild.tabIndex = 0;

  let known;  // a page may have hundreds of graphs, so each is read at its first use
  const frames = () => known ??= framesOf(area);
  const frameAt = event => frames().find(frame => frame.box === event.target.closest("p"));
  const zooms = [];

  function draw() {
    const top = zooms.at(-1) ?? frames()[0];
    let rows = 0;
    for (const frame of frames()) {
      const isAbove = isWithin(top, frame);
      frame.box.hidden = !isAbove && !isWithin(frame, top);
      frame.box.style.setProperty("--x", isAbove ? 0 : (frame.x - top.x) / top.width);
      frame.box.style.setProperty("--w", isAbove ? 1 : frame.width / top.width);
      if (!frame.box.hidden) rows = Math.max(rows, frame.depth + 1);
    }
    area.style.setProperty("--rows", rows);
    back.disabled = !zooms.length;
  }

  function zoom(frame) {
    if (!frame) return;
    if (frame !== (zooms.at(-1) ?? frames()[0])) zooms.push(frame);
    draw();
    frame.box.focus();
  }

  function zoomBack() {
    const left = zooms.pop();
    draw();
    (left?.box.hidden === false ? left : zooms.at(-1) ?? frames()[0]).box.focus();
  }

  function describe(event) {
    detail.textContent = frameAt(event)?.box.textContent ?? detail.textContent;
  }

  back.addEventListener("click", zoomBack);
  area.addEventListener("click", event => zoom(frameAt(event)));
  area.addEventListener("focusin", describe);
  area.addEventListener("mousemove", describe);
  area.addEventListener("keydown", event => {
    if (event.key === "Enter" || event.key === " ") zoom(frameAt(event));
    else if (event.key === "Escape") zoomBack();
    else if (event.key.startsWith("Arrow") && !event.altKey) {
      neighbour(frameAt(event), event.key)?.box.focus();
    } else return;
    event.preventDefault();
  });
  search.addEventListener("input", () => {
    const {sum, count} = markMatches(frames(), search.value);
    const sign = figure.classList.contains("signed") && sum > 0 ? "+" : "";
    found.textContent = search.value &&
      `${sign}${showBytes(sum)} in ${count} matching frame${count === 1 ? "" : "s"}`;
  });
}

// As plain text only, or a mail program would take the page's markup and lose the alignment.
function copy(text) {
  const put = event => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  // Unlike navigator.clipboard, this works on a page that CI serves over plain HTTP.
  const isDone = document.execCommand("copy");
  document.removeEventListener("copy", put);
  return isDone;
}

function addCopyButton(text) {
  const words = `Copy ${text.dataset.what}`;
  const button = element("button", {className: "copy", textContent: words});
  const fold = text.matches(".mail") && text.closest("details");
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(text);
    const isDone = copy(text.textContent);
    if (fold && !isDone) fold.open = true;
    button.textContent = isDone ? `Copied ${text.dataset.what}` : "Press Ctrl+C";
  });
  button.addEventListener("blur", () => button.textContent = words);
  if (fold) fold.before(button);
  else text.after(button);
}

function openFoldsAround(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let fold = target; (fold = fold?.closest("details")); fold = fold.parentElement) {
    fold.open = true;
  }
}

// A page that is loaded again by Back would have its folds shut, and so lose the reader's place.
const folds = [...document.querySelectorAll("details")];
// The state outlives the page, which a later run may have replaced by one with other folds.
const layout = folds.map(fold => fold.firstChild.textContent).join("\n");
if (history.state?.layout === layout) history.state.open.forEach(place => folds[place].open = true);
document.addEventListener("click", event => {
  const link = event.target.closest("a");
  if (!link) return;
  history.replaceState({layout, open: [...folds.keys()].filter(place => folds[place].open)}, "");
  openFoldsAround(link.hash);
});
openFoldsAround(location.hash);
document.querySelectorAll(".flames").forEach(enliven);
document.querySelectorAll("pre").forEach(addCopyButton);

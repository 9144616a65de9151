// A node's figures, for the tooltip and the panel. Users' text is only ever appended as text.

function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat());
  return made;
}

const whole = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
const short = (number) => String(Number(number.toPrecision(3)));
const isSliver = (share) => share > 1e-12 && share < 0.0005; // Never rounded to all or nothing.
const percent = (share) => (isSliver(share) ? "<0.1%" : isSliver(1 - share) ? ">99.9%" : `${Number((100 * share).toFixed(1))}%`);
const cell = (content, isNumber, tag = "td") => element(tag, content, { className: isNumber ? "number" : "" });
const wordsOf = (field, node) => data.words[nodes[field][node]];

function classTable(node, most) {
  const parts = nodes.classes[node].map(([group, weight]) => ({ ...data.classes[group], weight }));
  parts.sort((a, b) => b.weight - a.weight);
  const rows = parts.slice(0, most).map(({ name, colour, weight }) => {
    const swatch = element("span", [], { className: "swatch" });
    swatch.style.background = colour;
    return element("tr", [cell([swatch, name]), cell(whole(weight), true), cell(percent(weight / nodes.weight[node]), true)]);
  });
  if (parts.length > most) rows.push(element("tr", cell(`and ${parts.length - most} more`)));
  return element("table", rows);
}

function gapSentence(node) {
  const { gap, missing } = nodes;
  let way = "is shared among the branches";
  if (gap[node] >= 0) way = `goes to: ${wordsOf("condition", nodes.first[node] + gap[node])}`;
  if (node in data.surrogates) way = `follows a surrogate (${data.surrogates[node]}), or else ${way}`;
  return `${missing[node] ? whole(missing[node]) : "None"} of the training rows here had a gap. A gap ${way}.`;
}

function figures(node, mostClasses) {
  const weight = nodes.weight[node];
  const lines = [`${data.measure}: ${short(nodes.impurity[node])}`];
  if (!data.classes && nodes.spread[node] !== null) lines.unshift(`Standard deviation: ${short(nodes.spread[node])}`);
  if (isSplit(node)) {
    lines.push(`Splitting on ${wordsOf("column", node)} gains ${short(nodes.gain[node])}, and leads to ${whole(leavesBelow[node])} leaves.`);
    lines.push(gapSentence(node));
  } else if (nodes.fan[node] || wordsOf("stop", node)) {
    lines.push(`A leaf, because ${nodes.fan[node] ? "the slider has pruned it" : wordsOf("stop", node)}.`);
  }
  return [
    element("h2", `Node ${nodes.id[node]}: ${wordsOf("answer", node)}`),
    element("p", `${whole(weight)} training row${weight === 1 ? "" : "s"}, ${percent(weight / data.weight)} of all`),
    ...(data.classes ? [classTable(node, mostClasses)] : []),
    ...lines.map((line) => element("p", line)),
  ];
}

function gainTable(node) {
  const table = data.gains?.[node];
  if (!data.gains) return [element("p", "To see each column's gain here, draw the tree with its data.")];
  if (!table) return [element("p", `No gain table: ${data.whyNoGains}`)];
  const row = (cells, tag) => element("tr", cells.map((words, at) => cell(words, table.sides[at] === ">", tag)));
  const rows = table.rows.map((cells) => row(cells));
  rows[table.marked]?.classList.add("chosen");
  return [element("table", [row(table.header, "th"), ...rows], { id: "gains" }), ...table.notes.map((note) => element("p", note))];
}

function showDetails(node) {
  const path = pathTo(node).slice(1);
  const last = path.slice(-50);
  const conditions = last.map((step) => element("li", wordsOf("condition", step)));
  byId("details").replaceChildren(
    ...figures(node, Infinity),
    ...(node ? [element("h3", "The way here"), element("ol", conditions, { start: path.length - last.length + 1 })] : []),
    element("h3", "Each column's best test"),
    ...gainTable(node),
  );
}

function showTip(node, x, y) {
  const tip = byId("tip");
  tip.hidden = node < 0;
  if (tip.hidden) return;
  tip.replaceChildren(...figures(node, 6));
  Object.assign(tip.style, { left: "0", top: "0" }); // So that its size is not squeezed by its last place.
  const beside = (at, size, room) => `${Math.max(at + 16 + size > room ? at - 16 - size : at + 16, 0)}px`;
  Object.assign(tip.style, {
    left: beside(x, tip.offsetWidth, canvas.clientWidth),
    top: beside(y, tip.offsetHeight, canvas.clientHeight),
  });
}

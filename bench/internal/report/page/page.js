"use strict";

// A store's variants are shades of one hue.
const hues = { drey: 150, badger: 18, bbolt: 275, pebble: 212 };
const stores = [...new Set(charts.flatMap(c => (c.bars ?? c.curves).map(s => s.store)))].sort();
const family = store => store.split("-")[0];

function colour(store) {
  if (store === "floor") return "#8c959f";
  const shade = stores.filter(s => family(s) === family(store)).indexOf(store);
  return `hsl(${(hues[family(store)] ?? 330) + 7 * shade} 70% ${38 + (13 * shade) % 48}%)`;
}

function quantity(value, unit) {
  const { step, names } = scales[unit];
  let i = 0;
  for (; i + 1 < names.length && value >= step; i++) value /= step;
  return Number(value.toPrecision(3)) + names[i];
}

function baseOptions(spec) {
  return {
    animation: false,
    maintainAspectRatio: false,
    plugins: {
      title: { display: true, text: spec.title, align: "start", color: "#1f2328", font: { size: 14 }, padding: 2 },
      subtitle: { display: true, text: spec.subtitle, align: "start", padding: { bottom: 8 } },
      legend: { display: !spec.bars, position: "bottom", labels: { boxWidth: 12, boxHeight: 2 } },
    },
  };
}

// annotate draws the floor, and each bar's spread and figure.
function annotate(chart, spec) {
  const { ctx, chartArea, scales: { x, y } } = chart;
  // A white edge keeps lines and text legible over dark bars and over each other.
  const edged = (draw, width) => {
    ctx.strokeStyle = "#fff";
    ctx.lineWidth = width;
    draw();
    ctx.strokeStyle = ctx.fillStyle = "#1f2328";
    ctx.lineWidth = 1;
  };
  ctx.save();
  ctx.textBaseline = "middle";
  ctx.lineJoin = "round";
  if (spec.floor) {
    ctx.strokeStyle = "#59636e";
    ctx.setLineDash([4, 4]);
    ctx.stroke(new Path2D(`M${x.getPixelForValue(spec.floor)} ${chartArea.top}V${chartArea.bottom}`));
    ctx.setLineDash([]);
  }
  spec.bars.forEach((bar, i) => {
    const level = y.getPixelForValue(i), low = x.getPixelForValue(bar.min), high = x.getPixelForValue(bar.max);
    if (high - low > 3) {
      const whisker = new Path2D(`M${low} ${level - 4}v8m0 -4H${high}m0 -4v8`);
      edged(() => ctx.stroke(whisker), 2.5);
      ctx.stroke(whisker);
    }
    edged(() => ctx.strokeText(bar.text, high + 6, level), 6);
    ctx.fillText(bar.text, high + 6, level);
  });
  ctx.restore();
}

function barConfig(spec) {
  const options = baseOptions(spec);
  options.indexAxis = "y";
  options.layout = { padding: { right: 7 * Math.max(...spec.bars.map(b => b.text.length)) + 8 } };
  options.scales = {
    x: { min: 0, max: Math.max(...spec.bars.map(b => b.max)) || 1, display: false },
    y: { grid: { display: false }, ticks: { autoSkip: false } },
  };
  options.plugins.subtitle.text = spec.subtitle.split("\n");
  const label = ({ dataIndex }) => {
    const bar = spec.bars[dataIndex];
    return `${bar.text} (${quantity(bar.min, spec.unit)} to ${quantity(bar.max, spec.unit)})`;
  };
  options.plugins.tooltip = { callbacks: { label } };
  const labels = spec.bars.map(b => b.store);
  return {
    type: "bar",
    data: { labels, datasets: [{ data: spec.bars.map(b => b.median), backgroundColor: labels.map(colour), maxBarThickness: 26 }] },
    options,
    plugins: [{ id: "annotate", afterDatasetsDraw: chart => annotate(chart, spec) }],
  };
}

function curveConfig(spec) {
  const options = baseOptions(spec);
  options.interaction = { mode: "nearest", intersect: false };
  options.scales = {
    x: spec.ticks
      ? { type: "linear", ticks: { stepSize: 1, callback: i => spec.ticks[i] } }
      : { type: "linear", min: 0, title: { display: true, text: spec.along }, ticks: { maxTicksLimit: 7 } },
    y: {
      type: spec.ticks ? "logarithmic" : "linear",
      beginAtZero: !spec.ticks,
      ticks: { maxTicksLimit: 6, callback: value => quantity(value, spec.unit) },
    },
  };
  const peaks = spec.curves.filter(c => c.store !== "floor").map(c => Math.max(...c.points.map(([, y]) => y)));
  const highest = Math.max(4, ...peaks);
  if (!spec.ticks && highest > 50 * Math.min(...peaks)) {
    // On a linear scale, all but the highest curve would lie on the axis.
    const step = spec.unit === "B" ? 4 : 10, power = value => Math.log(Math.max(value, 1)) / Math.log(step);
    const first = Math.floor(power(Math.min(...peaks))) - 1, last = Math.ceil(power(highest));
    Object.assign(options.scales.y, { type: "logarithmic", beginAtZero: false, min: step ** first, max: step ** last });
    options.scales.y.afterBuildTicks = axis => {
      axis.ticks = Array.from({ length: last - first + 1 }, (_, i) => ({ value: step ** (first + i) }));
    };
    options.scales.y.ticks.maxTicksLimit = 12;
    options.plugins.subtitle.text += " The scale is logarithmic.";
  } else if (spec.unit === "B") {
    options.scales.y.ticks.stepSize = 2 ** Math.ceil(Math.log2(highest / 5));
  }
  options.plugins.tooltip = { callbacks: { title: () => "", label: p => `${p.dataset.label}: ${quantity(p.parsed.y, spec.unit)}` } };
  const datasets = spec.curves.map(({ store, points }) => ({
    label: store,
    data: points.map(([x, y]) => ({ x, y })),
    borderColor: colour(store),
    backgroundColor: colour(store),
    borderWidth: 2,
    borderDash: store === "floor" ? [4, 4] : [],
    pointRadius: points.length < 5 ? 3 : 0,
  }));
  return { type: "line", data: { datasets }, options };
}

// A full run has hundreds of charts, so each is drawn when it comes near.
const observer = new IntersectionObserver(entries => {
  for (const { target } of entries.filter(e => e.isIntersecting)) {
    observer.unobserve(target);
    const spec = charts[target.dataset.chart];
    target.setAttribute("aria-label", spec.title);
    new Chart(target, spec.bars ? barConfig(spec) : curveConfig(spec));
  }
}, { rootMargin: "600px" });
document.querySelectorAll("canvas").forEach(canvas => observer.observe(canvas));

"use strict";
// Draws each <figure data-chart>. The data's shape is `Chart` in charts.py.

const TIME_STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200, 86400];
const CHART_HEIGHT_PX = 200;

const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const tintOf = (name) => `${colourOf(name)}38`;

function elapsed(timeS, withSeconds) {
  const whole = Math.round(timeS);
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}${withSeconds ? `:${two(whole % 60)}` : ""}`;
}

function lineSeries(line) {
  const stroke = colourOf(line.colour);
  const styles = {
    line: { width: 1.25, points: { show: false, filter: isolatedPoints, size: 4, fill: stroke } },
    steps: { width: 1.5, paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } },
    dots: { paths: () => null, points: { show: true, size: 4, fill: stroke } },
    bars: { paths: uPlot.paths.bars({ size: [0.9, 60] }), fill: `${stroke}99`, width: 0, points: { show: false } },
  };
  return { label: line.label, stroke, ...styles[line.style] };
}

// A value between two gaps has no line to show it.
function isolatedPoints(plot, seriesIndex) {
  const values = plot.data[seriesIndex];
  return [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);
}

function drawShadings(plot, shadings) {
  const { left, top, width, height } = plot.bbox;
  plot.ctx.save();
  for (const shading of shadings) {
    plot.ctx.fillStyle = tintOf(shading.colour);
    for (const span of shading.spans) {
      const [start, end] = span.map((x) => Math.min(Math.max(plot.valToPos(x, "x", true), left), left + width));
      if (end > start) plot.ctx.fillRect(start, top, Math.max(end - start, 1), height);
    }
  }
  plot.ctx.restore();
}

function drawChart(figure, nightS) {
  const chart = JSON.parse(figure.dataset.chart);
  const wholeNight = chart.x_label === null;
  const names = chart.y_names.length > 0 && chart.y_names;
  const data = [chart.x];
  const series = [wholeNight ? { label: "Time", value: (_, x) => (x == null ? "–" : elapsed(x, true)) } : { label: chart.x_label }];
  const add = (values, options) => data.push(values) && series.push(options) - 1;

  for (const line of chart.lines) add(line.values, { ...lineSeries(line), ...(names && { value: (_, y) => names[y] ?? "–" }) });
  const bands = chart.bands.map((band) => {
    const edge = (side) => ({ label: `${band.label}, ${side}`, stroke: tintOf(band.colour), width: 0.5, points: { show: false } });
    const low = add(band.low, edge("low"));
    return { series: [add(band.high, edge("high")), low], fill: tintOf(band.colour) };
  });
  const shadings = chart.shadings.filter((shading) => shading.spans.length > 0);
  for (const { label, colour } of shadings) {
    // An empty series gives the shading its place in the legend.
    add(chart.x.map(() => null), { label, stroke: tintOf(colour), fill: tintOf(colour), value: () => "" });
  }

  const axis = { stroke: colourOf("soft"), grid: { stroke: colourOf("rule"), width: 1 }, ticks: { show: false }, labelFont: "12px system-ui", labelSize: 18 };
  const timeAxis = { label: "Time from the start (h:mm)", incrs: TIME_STEPS_S, values: (_, ticks, __, ___, stepS) => ticks.map((x) => elapsed(x, stepS < 60)) };
  const isUnzoomed = (low, high) => low == null || chart.x.length < 2 || (low <= chart.x[0] && high >= chart.x.at(-1));
  const plot = new uPlot(
    {
      width: figure.clientWidth || 800,
      height: CHART_HEIGHT_PX,
      series,
      bands,
      scales: {
        x: { time: false, ...(wholeNight && { range: (_, low, high) => (isUnzoomed(low, high) ? [0, nightS || 1] : [low, high]) }) },
        y: chart.y_range ? { range: chart.y_range } : {},
      },
      axes: [
        { ...axis, size: 28, ...(wholeNight ? timeAxis : { label: chart.x_label }) },
        { ...axis, size: 48, label: chart.y_label, ...(names && { splits: () => [...names.keys()], values: () => names }) },
      ],
      cursor: wholeNight ? { sync: { key: "night" } } : {},
      hooks: { drawClear: [(drawn) => drawShadings(drawn, shadings)] },
    },
    data,
    figure,
  );
  const resizing = new ResizeObserver(() => figure.clientWidth && plot.setSize({ width: figure.clientWidth, height: CHART_HEIGHT_PX }));
  resizing.observe(figure);
  return () => {
    resizing.disconnect();
    plot.destroy();
  };
}

let chartRemovers = [];

function drawCharts() {
  chartRemovers.forEach((remove) => remove());
  const nightS = Number(document.querySelector("main").dataset.nightS);
  chartRemovers = [...document.querySelectorAll("figure[data-chart]")].map((figure) => drawChart(figure, nightS));
}

drawCharts();

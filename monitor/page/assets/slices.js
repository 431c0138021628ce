// The sample of rows, sliced by any feature, and rows of it as examples.

import { isLive } from "./contents.js";
import { byId, fill, h } from "./dom.js";
import { count, fixed, interval, moment, percent, period, precise } from "./format.js";
import { difference, heading, note, select, table } from "./parts.js";
import { sliceName } from "./question.js";
import { asker, source } from "./source.js";

const MOST_COLUMNS = 12;
const KINDS = { examples: "example rows", pairs: "worst pairs" };

const slicing = { question: null, by: null, rows: null, top: h("div"), bottom: h("div") };
const reslice = (changes) => drawSlices(Object.assign(slicing, changes).question);
const askFields = asker(source.fields, reslice);
const askSlices = asker(source.slices, reslice);
byId("slices").append(slicing.top, slicing.bottom);

export function drawSlices(question) {
  slicing.question = question;
  const fields = question && askFields(question);
  byId("slices").hidden = !fields?.length;
  if (byId("slices").hidden) return;
  const suspects = [...Object.keys(question.cause?.where ?? {}), question.cause?.feature];
  const by = [slicing.by, ...suspects, fields[0]].find((name) => fields.includes(name));
  const answer = askSlices(question, by);
  const picker = select("Slice by", "by", fields, by, (name) => reslice({ by: name }));
  const about =
    answer?.slices &&
    `a sample of ${sliceName(answer.where)}, ${period(answer.start, answer.end)}, ` +
      `against ${period(answer.before_start, answer.before_end)}`;
  fill(
    slicing.top,
    heading("Slices", about, picker),
    answer?.error && note(`The sample cannot be read just now (${answer.error.message}).`),
    answer?.slices &&
      (answer.slices.length ? sliceTable(answer) : note("No sample of this time is kept.")),
  );
  fill(slicing.bottom, isLive && exampleRows(question, [...suspects, by]));
}

function sliceTable({ by, slices }) {
  const rows = slices.map(({ value, before, now }) => {
    const change = now.auc == null || before.auc == null ? null : now.auc - before.auc;
    // Sure only where the two intervals do not meet.
    const bounds = before.auc_ci &&
      now.auc_ci && [now.auc_ci[0] - before.auc_ci[1], now.auc_ci[1] - before.auc_ci[0]];
    const both = (key, format) => [h("span.muted", `${format(before[key])} → `), format(now[key])];
    return [
      h("bdi", value),
      both("share", percent),
      both("auc", fixed),
      difference(change, bounds, "auc"),
      h("span.muted", interval(now.auc_ci)),
      both("mean_score", fixed),
      both("positive_rate", percent),
      count(now.sampled_rows),
    ];
  });
  const header = [
    by,
    "Share",
    "AUC",
    "Change",
    "95% interval",
    "Mean score",
    "Positive rate",
    "Sampled",
  ];
  return table("Slices", header, rows);
}

/** They are loaded when asked for and then stay, as a reader may be copying from them. */
function exampleRows(question, first) {
  const where = question.cause?.where ?? question.within;
  const load = async (kind) =>
    reslice({ rows: await source.rows(kind, question, where).catch((error) => ({ error })) });
  const { error, pairs, ...answer } = slicing.rows ?? {};
  const examples = answer.examples ?? pairs?.flatMap((one) => [one.negative, one.positive]);
  const isOfView =
    examples && sliceName(answer.where) === sliceName(where) && answer.monitor === question.monitor;
  const buttons = Object.entries(KINDS).map(([name, words]) =>
    h(
      "button.more",
      { name, onclick: () => load(name) },
      `Show ${isOfView ? "this window's " : ""}${words} of ${sliceName(where)}`,
    ),
  );
  if (error?.status === 403)
    return [
      note("To see rows, open the address that ", h("code", "aucmon link"), " prints."),
      ...buttons,
    ];
  if (!isOfView)
    return [error && note(`The sample cannot be read just now (${error.message}).`), ...buttons];
  const known = Object.keys(examples[0]?.features ?? {});
  const names = [...new Set([...first, ...known])]
    .filter((name) => known.includes(name))
    .slice(0, MOST_COLUMNS);
  const rows = examples.map(({ id, user, time, score, label, features }) => [
    h("span.ids", [id, user].filter(Boolean).join(" · ")),
    moment(time),
    precise(score),
    precise(label),
    ...names.map((name) => h("bdi", String(features[name] ?? "–"))),
  ]);
  const title = pairs ? "Worst pairs, each a negative over a positive," : "Example rows";
  return [
    h("h3", `${title} of ${sliceName(where)}, ${period(answer.start, answer.end)}`),
    rows.length
      ? table("Example rows", ["Id", "Time", "Score", "Label", ...names], rows)
      : note("The sample has none."),
    ...buttons,
  ];
}

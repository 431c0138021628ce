// The daemon's JSON API as a source. The large answers are fetched only when a window is new.

const PATIENCE_MS = 12_000;
const answers = new Map();

// `aucmon link` puts the token in the fragment, which no server sees. It leaves the address at once,
// so that a link that is passed on does not carry it.
function takeToken() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!/^[\w-]+$/.test(fragment.get("token") ?? "")) return;
  sessionStorage.setItem("token", fragment.get("token"));
  fragment.delete("token");
  history.replaceState(null, "", `#${fragment}`);
  answers.clear();
}
takeToken();
addEventListener("hashchange", takeToken);

const queryOf = (given) =>
  new URLSearchParams(Object.entries(given).filter(([, value]) => value != null));

async function getJson(path, given = {}) {
  // Without any user name and password in the address, which fetch would refuse.
  const url = new URL(`api/${path}?${queryOf(given)}`, location.origin + location.pathname);
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(url, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (reply.status === 401) sessionStorage.removeItem("token"); // `web.auth` has taken its place
  const { ok, status, statusText } = reply;
  if (!ok) throw Object.assign(new Error(`${status} ${statusText}`), { status });
  return reply.json();
}

function remembered(path, query, version) {
  const key = `${queryOf(query)} ${version}`;
  if (answers.get(path)?.key !== key) {
    const answer = getJson(path, query);
    answer.catch(() => answers.delete(path));
    answers.set(path, { key, answer });
  }
  return answers.get(path).answer;
}

const sampled = (path, { monitor, wait, model }, where, more) =>
  getJson(path, { monitor, wait, model, where: JSON.stringify(where), ...more });

export const liveSource = {
  async status() {
    const [status, alerts] = await Promise.all([getJson("status"), getJson("alerts")]);
    return { ...status, alerts };
  },
  results: ({ monitor, window, wait, at }, version) =>
    remembered("results", { monitor, window, wait, end: at }, version),
  history: async ({ monitor, wait, dimension, segment }, version) =>
    (await remembered("history", { monitor, wait, dimension, segment }, version))[0],
  gates: ({ monitor, wait }) => getJson("gates", { monitor, wait }),
  details: ({ monitor, model, window, wait }, version) =>
    remembered("details", { monitor, model, window, wait }, version),
  rejects: () => getJson("rejects"),

  distribution(question) {
    const { feature: by, where } = question.cause;
    const { [by]: _, ...rest } = where;
    return sampled("slices", question, rest, { by, ...question.periods });
  },
  course: (question) =>
    sampled("timeline", question, question.cause.where, {
      feature: question.cause.feature,
      ...question.around,
    }),
  async fields(question) {
    const { features, dimensions } = await sampled("features", question, {}, question.periods);
    return [...features.map(({ feature }) => feature), ...dimensions];
  },
  slices: (question, by) =>
    sampled("slices", question, question.within, { by, ...question.periods }),
  rows(kind, question, where) {
    const { start, end } = question.periods;
    return sampled(kind, question, where, { start, end, limit: 10 });
  },
};

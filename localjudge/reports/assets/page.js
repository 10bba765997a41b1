// Shows the report. Its strings reach the page only as text nodes, never as markup.

const PAGE_SIZE = 100;
const OPEN_AT_FIRST = 3;
const TURNS_SHOWN = 20;
const STATUSES = ["error", "fail", "abstain", "skip", "pass"];
const report = JSON.parse(document.getElementById("data").textContent);
const view = { filter: "all", comparison: null };
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

// Control characters and direction overrides are spelt out, so that none can hide or reorder text.
function visible(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return text.replace(/\r\n/g, "\n").replace(
    /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

// The report holds each repeated text and each message once, and refers to them.
const isReference = (value) => typeof value === "object" && value !== null && "$ref" in value;
const resolved = (value) => (isReference(value) ? report.texts[value.$ref] : value);

function messagesOf(given) {
  if (!isReference(given) || given.$ref in report.texts) {
    return typeof resolved(given) === "string" ? [{ role: "Given", content: resolved(given) }] : [];
  }
  const messages = [];
  for (let turn = report.messages[given.$ref]; turn; turn = report.messages[turn.after]) messages.push(turn.message);
  return messages.reverse();
}

const walk = (item) => item.checks.flatMap((check) => [check, ...walk(check)]);
const measured = (check) => check.score != null && check.threshold != null;
const distance = (check) => Math.abs(check.score - check.threshold);
const closest = (checks) => checks.filter(measured).sort((a, b) => distance(a) - distance(b))[0];
const withParts = (check) => [check, ...(check.parts ?? []).flatMap(withParts)];
const pill = (status, label = status) => el("span", `pill ${status}`, label);

// One check

// Enough digits that a near miss does not read as "0.80 < 0.80".
function against(score, threshold) {
  let digits = 2;
  while (digits < 17 && score !== threshold && score.toFixed(digits) === threshold.toFixed(digits)) digits++;
  return `${score.toFixed(digits)} ${score >= threshold ? "≥" : "<"} ${threshold.toFixed(digits)}`;
}

function gauge(score, threshold, status) {
  const fill = el("span", "fill");
  fill.style.width = `${score * 100}%`;
  const track = el("span", "track", fill);
  const numbers = threshold == null ? score.toFixed(2) : against(score, threshold);
  const node = el("span", `gauge ${status}`, track, el("span", "numbers", numbers));
  if (threshold != null) {
    const mark = track.appendChild(el("span", "threshold"));
    mark.style.left = `${threshold * 100}%`;
    node.title = `Probability of meeting the requirement ${score}, threshold ${threshold}`;
  }
  return node;
}

// An exact check's 0 or 1 says no more than its status.
function gaugeOf(check) {
  const informative = measured(check) || (check.score > 0 && check.score < 1);
  return informative && gauge(check.score, check.threshold, check.status);
}

function was(item) {
  const before = view.comparison?.earlierOf.get(item);
  if (!before || before.status === item.status) return null;
  const score = typeof before.score === "number" ? ` ${before.score.toFixed(2)}` : "";
  return el("span", "tag flip", `was ${before.status}${score}`);
}

function note(label, text) {
  return text && el("p", "note", label && el("b", "", `${label}: `), visible(text));
}

function claimStatus(claim, check) {
  if (claim.probability === 0.5) return "abstain";
  return claim.probability >= (check.threshold ?? 0.5) ? "pass" : "fail";
}

function claimNode(claim, check) {
  const status = claimStatus(claim, check);
  return el("div", "check claim",
    el("div", "check-head", pill(status), el("span", "name", `“${visible(claim.sentence)}”`),
      gauge(claim.probability, check.threshold, status)),
    note(claim.source == null ? "Evidence" : `Source ${claim.source + 1}`, claim.evidence));
}

function breakdown(label, nodes) {
  return nodes?.length && el("div", `below ${label.toLowerCase()}`, el("div", "speaker", label), nodes);
}

function checkNode(check, subjectAbove) {
  const options = Object.entries(check.probabilities ?? {});
  const top = Math.max(...options.map(([, share]) => share));
  const head = el("div", "check-head",
    options.length ? pill("asked") : pill(check.status),
    el("span", "name", visible(titleOf(check)), was(check)), gaugeOf(check));
  if (check.model) {
    head.title = `${check.model}, ${check.calibration ?? "uncalibrated"}, ${check.tokens ?? 0} tokens`;
  }
  const ownSubject = check.subject != null && check.subject !== subjectAbove && check.turn == null;
  return el("div", "check", head,
    options.map(([name, share]) => el("div", "option",
      el("span", "name", visible(name)), gauge(share, null, share === top ? "asked" : "skip"))),
    check.status === "abstain" && check.kind === "criterion" && note("", "The judge cannot tell, which is never a pass."),
    note("Satisfied when", check.satisfied_when),
    note("Not satisfied when", check.not_satisfied_when),
    note("", check.reasoning),
    check.any_of != null && note("", "One of several alternatives."),
    !check.claims && !check.reasoning?.includes(check.sentence) && note("Deciding sentence", check.sentence),
    (check.warnings ?? []).map((warning) => note("Warning", warning)),
    breakdown("Conditions", check.parts?.map((part) => checkNode(part))),
    breakdown("Claims", check.claims?.map((claim) => claimNode(claim, check))),
    ownSubject && subjectNode(check.subject, [check]),
    check.checks.length && el("div", "below",
      check.checks.map((below) => checkNode(below, check.subject ?? subjectAbove))),
    note("Not run", check.skipped?.join(", ")));
}

// What was judged

const claimsOf = (checks) => walk({ checks }).flatMap(withParts).flatMap((check) =>
  (check.claims ?? []).map((claim) => ({ claim, status: claimStatus(claim, check) })));

// Each claim, or where there are none, the sentence that decided a check.
function claimMarks(checks) {
  const decided = walk({ checks }).flatMap(withParts).filter((check) => !check.claims);
  return [
    ...claimsOf(checks).map(({ claim, status }) =>
      ({ words: claim.sentence, status, title: `Supported with probability ${claim.probability.toFixed(2)}` })),
    ...decided.map((check) => ({ words: check.sentence, status: check.status, title: `Decided: ${titleOf(check)}` })),
  ];
}

function evidenceMarks(checks, source) {
  return claimsOf(checks).filter(({ claim }) => (claim.source ?? null) === source).map(({ claim, status }) =>
    ({ words: claim.evidence, status, title: `Evidence on: ${visible(claim.sentence)}` }));
}

// The text with these marks. White space and Markdown's emphasis may differ from what was quoted.
function marked(value, marks) {
  const text = visible(resolved(value) ?? "");
  const rank = (mark) => STATUSES.indexOf(mark.status);
  const spans = [];
  // Where two overlap, the worse is shown.
  for (const mark of marks.filter((mark) => mark.words?.trim()).sort((a, b) => rank(a) - rank(b))) {
    const words = visible(mark.words).match(/[\p{L}\p{N}]+|[^\s*_`]/gu) ?? [];
    const pattern = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("[\\s*_`]{0,200}");
    for (const found of pattern && words.length < 1000 ? text.matchAll(new RegExp(pattern, "g")) : []) {
      const [start, end] = [found.index, found.index + found[0].length];
      if (spans.some((span) => start < span.end && span.start < end)) continue;
      spans.push({ ...mark, start, end });
      break;
    }
  }
  const node = el("div", "text");
  let done = 0;
  for (const { start, end, status, title } of spans.sort((a, b) => a.start - b.start)) {
    const mark = el("mark", status, text.slice(start, end));
    mark.title = title;
    node.append(text.slice(done, start), mark);
    done = end;
  }
  node.append(text.slice(done));
  return text ? node : null;
}

function turnNode(message, marks = []) {
  const speaker = message.name ? `${message.name} (${message.role})` : message.role;
  return el("li", message.role === "tool" ? "turn tool" : "turn",
    el("div", "speaker", visible(speaker ?? "")),
    marked(message.content, marks),
    (message.tool_calls ?? []).map(({ function: call }) =>
      el("div", "text call", visible(`${call.name}(${call.arguments})`))));
}

function imageNode(image) {
  const { preview, path } = resolved(image);
  return preview?.startsWith("data:image/") && Object.assign(el("img", ""), { src: preview, alt: path ?? "Image", title: path ?? "" });
}

function contextNodes({ sources, reference, images }, checks) {
  const items = sources?.map((source, index) => el("li", "", marked(source, evidenceMarks(checks, index))));
  return [
    images?.length && el("div", "sources images", el("div", "speaker", "Images"), images.map(imageNode)),
    reference && el("div", "sources reference", el("div", "speaker", "Reference"), marked(reference, evidenceMarks(checks, null))),
    items && el("div", "sources", el("div", "speaker", items.length ? "Sources" : "No sources"), el("ol", "", items)),
  ];
}

function subjectNode(subject, checks) {
  const turns = messagesOf(subject.given);
  // Evidence that is in no source stands in a tool's result or the reference.
  const quoted = (turn) => turnNode(turn, turn.role === "tool" ? evidenceMarks(checks, null) : []);
  const judged = subject.text != null && el("li", "turn judged",
    el("div", "speaker", "Judged text"), marked(subject.text, claimMarks(checks)) ?? el("div", "text empty", "(empty)"));
  // Each turn of a long conversation may have been judged, with all the turns before it.
  const earlier = turns.splice(0, Math.max(0, turns.length - TURNS_SHOWN));
  const more = earlier.length && el("li", "turn", el("button", "", `Show earlier messages (${count(earlier.length)})`));
  if (more) more.firstChild.addEventListener("click", () => more.replaceWith(...earlier.map(quoted)));
  return el("div", "subject",
    el("ol", "timeline", more, turns.map(quoted), judged), contextNodes(subject, checks));
}

function conversationNode(conversation) {
  const messages = messagesOf(conversation.subject?.given);
  const checksOn = (turn) => conversation.checks.filter((check) => check.turn === turn);
  const turns = messages.map((message, turn) => {
    const checks = checksOn(turn);
    const node = turnNode(message, claimMarks(checks));
    const context = checks.find((check) => check.subject?.sources || check.subject?.reference || check.subject?.images)?.subject;
    node.classList.add(STATUSES.find((status) => checks.some((c) => c.status === status)) ?? "turn");
    node.replaceChildren(
      el("div", "", [...node.childNodes], contextNodes(context ?? {}, checks)),
      el("div", "checks", checks.map((check) => checkNode(check, check.subject))));
    return node;
  });
  const whole = conversation.checks.filter((check) => !(check.turn < messages.length));
  return el("section", "conversation",
    el("div", "check-head", pill(conversation.status), el("span", "name", visible(conversation.name), was(conversation))),
    el("ol", "timeline", turns),
    whole.length && el("div", "speaker", "The whole conversation"),
    whole.map((check) => checkNode(check, check.subject)));
}

// One case

function caseBody(item) {
  const groups = [];
  for (const check of item.checks) {
    const subject = check.kind === "conversation" ? check : check.subject ?? item.subject;
    if (!groups.length || groups.at(-1).subject !== subject) groups.push({ subject, checks: [] });
    groups.at(-1).checks.push(check);
  }
  if (!groups.length && item.subject != null) groups.push({ subject: item.subject, checks: [] });
  const sections = groups.map(({ subject, checks }) => subject?.kind ? conversationNode(subject) : el("section", "group",
    subject != null && subjectNode(subject, checks),
    el("div", "checks", checks.map((check) => checkNode(check, subject)))));
  return el("div", "body",
    item.message && el("pre", `message ${item.status}`, visible(item.message)),
    sections.length || item.message ? sections : note("", "Nothing was judged."));
}

// The check that stands for a case: the deepest one behind its failure, or else the closest.
function leadOf(item) {
  const met = (part, parts) => part.any_of != null && parts.some((p) => p.any_of === part.any_of && p.status === "pass");
  const failing = (parent) => [...parent.checks, ...(parent.expected !== false && parent.parts || [])]
    .find((check) => check.status !== "pass" && !met(check, parent.parts));
  let lead = item.status !== "pass" && byId("order").value !== "nearest" && failing(item);
  while (lead && failing(lead)) lead = failing(lead);
  if (lead) return lead;
  return item.message && byId("order").value !== "nearest" ? null : item.closest ?? item.checks[0];
}

function caseNode(item, open) {
  const lead = leadOf(item);
  const { added, flipped } = view.comparison ?? {};
  const tag = added?.has(item) ? el("span", "tag", "new")
    : was(item) ?? (flipped?.has(item) && el("span", "tag flip", "a check flipped"));
  const node = el("details", "case", el("summary", "",
    pill(item.status),
    el("span", "label",
      el("span", "id", visible(item.id), tag),
      el("span", "lead", visible(lead ? titleOf(lead) : item.message?.trim().split("\n")[0] ?? ""))),
    lead && gaugeOf(lead)));
  // Built on first opening, so that thousands of cases cost little.
  const fill = () => node.open && node.children.length === 1 && node.append(caseBody(item));
  node.addEventListener("toggle", fill);
  node.open = open;
  fill();
  return node;
}

// The list

function filters() {
  const all = { all: () => true };
  for (const status of STATUSES) all[status] = (item) => item.status === status;
  if (view.comparison) {
    all.flipped = (item) => view.comparison.flipped.has(item);
    all.new = (item) => view.comparison.added.has(item);
  }
  return all;
}

function strings(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(strings) : [];
}

function searchText(item) {
  const textsOf = ({ text, given, sources, reference } = {}) => [
    [text, reference, ...(sources ?? [])].map(resolved),
    messagesOf(given).map((message) => ({ ...message, content: resolved(message.content) })),
  ];
  item.searchText ??= [...new Set(strings([item.id, item.message, [item, ...walk(item)].flatMap(withParts).map(
    (part) => [part.name, part.reasoning, textsOf(part.subject)],
  )]))].join("\n").toLowerCase();
  return item.searchText;
}

const ORDERS = {
  worst: (item) => STATUSES.indexOf(item.status),
  nearest: (item) => (item.closest ? distance(item.closest) : 2),
  run: () => 0,
};

function showCases({ keep = 0 } = {}) {
  const words = byId("search").value.trim().toLowerCase();
  const rank = ORDERS[byId("order").value];
  const matching = report.cases.filter(filters()[view.filter])
    .filter((item) => !words || searchText(item).includes(words))
    .sort((a, b) => rank(a) - rank(b));
  const troubled = matching.filter((item) => item.status !== "pass" && item.status !== "skip");
  const opens = (item) => matching.length === 1 || (troubled.length <= OPEN_AT_FIRST && troubled.includes(item));
  if (!keep) byId("cases").replaceChildren();
  byId("cases").append(...matching.slice(keep, keep + PAGE_SIZE).map((item) => caseNode(item, opens(item))));
  const shown = byId("cases").children.length;
  byId("shown").textContent = shown ? `Showing ${count(shown)} of ${count(matching.length)}` : "No case matches.";
  byId("more").hidden = shown === matching.length;
}

function showFilters() {
  const buttons = Object.entries(filters()).flatMap(([name, test]) => {
    const found = report.cases.filter(test).length;
    if (!found && name !== "all" && name !== view.filter) return [];
    const button = el("button", `filter ${name}`, name, " ", el("b", "", count(found)));
    button.setAttribute("aria-pressed", name === view.filter);
    button.addEventListener("click", () => {
      view.filter = name;
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      showCases();
    });
    return [button];
  });
  byId("filters").replaceChildren(...buttons);
}

function when(created) {
  const date = new Date(created);
  return isNaN(date) ? String(created) : date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

function showNotice(className, ...content) {
  byId("comparison").replaceChildren(el("div", className, content));
  byId("comparison").hidden = false;
}

function compareWith(earlier) {
  const { flipped, added, removed, created } = view.comparison = compare(earlier, report.cases);
  showNotice("",
    `Since the report of ${when(created)}: ${count(flipped.size)} flipped, ${count(added.size)} new, ${count(removed.length)} gone.`,
    removed.length && el("details", "", el("summary", "", "Cases that are gone"),
      el("pre", "", removed.map((item) => visible(item.id)).join("\n"))));
}

async function compareWithFile(file) {
  try {
    const earlier = JSON.parse(await file.text());
    if (earlier?.format !== report.format) throw new Error("it is not a JSON report of localjudge");
    if (!(earlier.version >= 1 && earlier.version <= report.version)) {
      throw new Error(`it has version ${earlier.version}, and this page reads version ${report.version}`);
    }
    compareWith(earlier);
  } catch (error) {
    view.comparison = null;
    showNotice("error", `Cannot compare with ${file.name}: ${error.message}.`);
  }
  view.filter = view.comparison?.flipped.size ? "flipped" : "all";
  showFilters();
  showCases();
}

function start() {
  const subjects = new Map();
  for (const item of report.cases) {
    item.closest = closest(walk(item));
    // Equal subjects become one object, so that checks can be grouped by theirs.
    for (const part of [item, ...walk(item)].filter((part) => part.subject)) {
      const key = JSON.stringify(part.subject);
      if (!subjects.has(key)) subjects.set(key, part.subject);
      part.subject = subjects.get(key);
    }
  }
  byId("created").textContent = when(report.created);
  byId("facts").append(...report.facts.map((fact) => el("li", "", visible(fact))));
  for (const status of STATUSES) {
    const found = report.cases.filter((item) => item.status === status).length;
    if (found) byId("shares").appendChild(el("span", status)).style.flexGrow = found;
  }
  if (report.earlier) compareWith(report.earlier);
  byId("search").addEventListener("input", () => showCases());
  byId("order").addEventListener("change", () => showCases());
  byId("more").addEventListener("click", () => showCases({ keep: byId("cases").children.length }));
  byId("earlier").addEventListener("change", ({ target }) => target.files[0] && compareWithFile(target.files[0]));
  showFilters();
  showCases();
  byId("fallback").remove();
  document.querySelector("main").hidden = false;
}

start();

"use strict";

// What flipped since an earlier report. model.py has the same rules.

function titleOf(check) {
  return check.expected === false ? `must not satisfy: ${check.name}` : check.name;
}

// Items that share a name are matched in order.
function keyed(items, nameOf) {
  const seen = new Map();
  return new Map(items.map((item) => {
    const name = JSON.stringify(nameOf(item));
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return [`${seen.get(name)} ${name}`, item];
  }));
}

// Notes in `earlierOf` what each check was before, and says whether any changed its status.
function matchChecks(before, after, earlierOf) {
  const nameOf = (check) => [titleOf(check), check.turn ?? null];
  const known = keyed(before.checks ?? [], nameOf);
  let flipped = before.status !== after.status;
  earlierOf.set(after, before);
  for (const [key, check] of keyed(after.checks, nameOf)) {
    if (known.has(key) && matchChecks(known.get(key), check, earlierOf)) flipped = true;
  }
  return flipped;
}

function compare(earlier, cases) {
  const before = keyed(earlier.cases, (item) => item.id);
  const result = { earlierOf: new Map(), flipped: new Set(), added: new Set() };
  for (const [key, item] of keyed(cases, (item) => item.id)) {
    if (!before.has(key)) result.added.add(item);
    else if (matchChecks(before.get(key), item, result.earlierOf)) result.flipped.add(item);
    before.delete(key);
  }
  return { ...result, removed: [...before.values()], created: earlier.created };
}


// A report's search. search.py says what it understands.

const PART = /(?:([^\s="]+)=)?(?:"((?:[^"\\]|\\.)*)"|(\S+))/g;

/** The matching rows, exact matches first. `termsOf(row)` gives its pairs of label and value. */
export function searched(rows, query, termsOf) {
  query = (query ?? "").trim().toLowerCase();
  if (!query) return rows;
  let found = rows.map((row) => ({
    row,
    terms: termsOf(row).map(([label, value]) => [label, value.toLowerCase()]),
  }));
  const labels = new Set(found.flatMap(({ terms }) => terms.map(([label]) => label)));
  const words = [];
  for (const [, name, quoted, bare] of query.matchAll(PART)) {
    const word = bare ?? quoted.replace(/\\(.)/g, "$1");
    if (!labels.has(name)) words.push(name ? `${name}=${word}` : word);
    const matches = ([label, value]) =>
      labels.has(name) ? label === name && value === word : value.includes(words.at(-1));
    found = found.filter(({ terms }) => terms.some(matches));
  }
  for (const one of found) {
    const names = (text) => one.terms.some(([, value]) => value === text);
    one.exactness = words.filter(names).length + names(query) * words.length;
  }
  return found.sort((a, b) => b.exactness - a.exactness).map(({ row }) => row);
}

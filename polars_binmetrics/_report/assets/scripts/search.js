// Finding slices by name. Quotes ask for a phrase of whole words, and the closest names come first.

/** Lower case, with a space for the punctuation of a slice's name and one at each end. */
const spaced = (text) => ` ${text.toLowerCase().replace(/[\s,="]+/g, " ").trim()} `;

/** Gives a function from a name to its rank: the lower the closer, and null for no match. */
function matcher(typed) {
  const query = typed.toLowerCase().replace(/[\u201c\u201d]/g, '"').trim();
  if (!query) return () => 0;
  const phrases = [...query.matchAll(/"([^"]*)"/g)].map(([quoted, inner]) => ({ quoted, inner: spaced(inner) }));
  const words = spaced(query.replace(/"[^"]*"/g, " ")).split(" ").filter(Boolean);
  const whole = spaced(query);
  return (name) => {
    const [raw, text] = [name.toLowerCase(), spaced(name)];
    const hasPhrase = ({ quoted, inner }) => (inner.trim() ? text.includes(inner) : raw.includes(quoted));
    if (!phrases.every(hasPhrase) || !words.every((word) => text.includes(word))) return null;
    const isValue = (found) => raw.endsWith(`=${found}`) || raw.includes(`=${found}, `);
    const closeness = [
      raw === query,
      text === whole,
      isValue(query) && !raw.includes(", "),
      isValue(whole.trim()) && !raw.includes(", "),
      isValue(whole.trim()),
      text.includes(whole),
      words.every((word) => text.includes(` ${word} `)),
      true,
    ];
    return closeness.indexOf(true);
  };
}

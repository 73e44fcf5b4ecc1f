// Finds classes word by word, in any order. A space, _ and - are alike, and a word may have one slip.

const SHORTEST_SLIP = 4;

function words(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return plain.split(/[\s_./]+|(?<=\p{L})-|-(?=\p{L})/u).filter(Boolean);
}

export const isSame = (one, other) => words(one).join(" ") === words(other).join(" ");

// Whether the word starts as typed but for a letter that is wrong, missing, extra or swapped with the next.
function startsNearly(word, typed) {
  let at = 0;
  while (at < typed.length && typed[at] === word[at]) at += 1;
  const [rest, wanted] = [word.slice(at), typed.slice(at)];
  const swapped = wanted.slice(1, 2) + wanted.slice(0, 1) + wanted.slice(2);
  return [wanted.slice(1), wanted].some((end) => rest.slice(1).startsWith(end)) || [wanted.slice(1), swapped].some((end) => rest.startsWith(end));
}

function distance(typed, own, described) {
  if (own.includes(typed)) return 0;
  if (own.some((word) => word.startsWith(typed))) return 1;
  if (own.join("").includes(typed)) return 3;
  if (typed.length >= SHORTEST_SLIP && [...own, own.join("")].some((word) => startsNearly(word, typed))) return 6;
  return typed.length > 2 && described.some((word) => word.startsWith(typed)) ? 9 : Infinity;
}

// The best first: the class of that very name, and of two that fit as well, the one with less else in its name.
export function matching(classes, text) {
  const typed = words(text);
  if (!text.trim()) return classes;
  const rank = ({ name, description }) => {
    if (name === text.trim()) return -2;
    if (!typed.length) return name.includes(text.trim()) ? 0 : Infinity;
    if (isSame(name, text)) return -1;
    const [own, described] = [words(name), words(description)];
    const start = own[0]?.startsWith(typed[0]) ? 0 : 0.5;
    return typed.reduce((sum, word) => sum + distance(word, own, described), start + name.length / 1000);
  };
  const ranked = classes.map((each) => [rank(each), each]).filter(([value]) => value < Infinity);
  return ranked.sort(([one], [other]) => one - other).map(([, each]) => each);
}

// Whether a key that is typed into the empty search box could be the start of a search for another class.
export const mayStartSearch = (classes, key) =>
  !/\d/.test(key) || classes.some(({ name }) => name !== key && words(name).some((word) => word.startsWith(key)));

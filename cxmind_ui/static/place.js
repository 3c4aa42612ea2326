/** Where the user is, kept in the address so that a reload, or a link, comes back to it: "#Studies/3/12". */

/** The page, and the numbers that it gave. */
export function recall() {
  const [page, ...numbers] = location.hash.slice(1).split("?")[0].split("/");
  return { page, numbers: numbers.map(Number) };
}

/** Whether the address is a link that lets somebody in. */
export function hasToken() {
  return /^#(join|open)=/.test(location.hash);
}

/** The filters that a link to the Cases page gives. */
export function linkedFilters() {
  return new URLSearchParams(location.hash.split("?")[1]);
}

/**
 * @param {string} page
 * @param {...number} numbers
 */
export function remember(page, ...numbers) {
  if (!hasToken()) history.replaceState(null, "", `#${[page, ...numbers].join("/")}`);
}

/**
 * The link to a case's reads, or to one review, or to one of its steps by its number.
 * @param {...number} numbers
 */
export function caseLink(...numbers) {
  return `#${["Cases", ...numbers].join("/")}`;
}

/** @param {Record<string, string | number>} filters */
export function casesLink(filters) {
  return `#Cases?${new URLSearchParams(Object.entries(filters).map(([name, value]) => [name, String(value)]))}`;
}

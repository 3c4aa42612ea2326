/** Where the user is, kept in the address so that a reload comes back to it: "#Studies/3/12". */

/** The page, and the numbers that it gave. */
export function recall() {
  const [page, ...numbers] = location.hash.slice(1).split("/");
  return { page, numbers: numbers.map(Number) };
}

/**
 * @param {string} page
 * @param {...number} numbers
 */
export function remember(page, ...numbers) {
  if (!location.hash.startsWith("#join=")) history.replaceState(null, "", `#${[page, ...numbers].join("/")}`);
}

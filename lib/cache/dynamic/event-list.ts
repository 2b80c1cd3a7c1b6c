// A timeline's events are one array until many have to make way for a late one. Then they are cut into pages, or a key whose
// rows come in no order would cost their square. Code that may meet such a timeline reaches its events through these functions.

const PAGE = 512;

export interface Paged<T> {
  /** All of them, or where there are `pages`, those of the first. */
  events: T[];
  /** `ends` has the number of events up to the end of each list. */
  pages: { lists: T[][]; ends: number[] } | undefined;
}

export function countOf<T>({ events, pages }: Paged<T>): number {
  return pages ? pages.ends[pages.ends.length - 1] : events.length;
}

/** The page that has position `n`, or else the last. */
function pageOf(ends: number[], n: number): number {
  let low = 0;
  for (let high = ends.length - 1; low < high;) {
    const middle = (low + high) >> 1;
    if (ends[middle] <= n) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The event at a position from 0 to the last. */
export function nth<T>({ events, pages }: Paged<T>, n: number): T {
  if (!pages) return events[n];
  const page = pageOf(pages.ends, n);
  return pages.lists[page][n - pages.ends[page] + pages.lists[page].length];
}

export function nthIfAny<T>(paged: Paged<T>, n: number): T | undefined {
  return n >= 0 && n < countOf(paged) ? nth(paged, n) : undefined;
}

export function lastOf<T>(paged: Paged<T>): T | undefined {
  return nthIfAny(paged, countOf(paged) - 1);
}

export function insertAt<T>(paged: Paged<T>, n: number, event: T): void {
  if (!paged.pages && n === paged.events.length) paged.events.push(event);
  else splice(paged, n, 0, [event]);
}

export function removeAt<T>(paged: Paged<T>, n: number): void {
  splice(paged, n, 1, []);
}

/** Makes `events` all of them again, and returns it. */
export function gathered<T>(paged: Paged<T>): T[] {
  if (paged.pages) paged.events = paged.pages.lists.flat();
  paged.pages = undefined;
  return paged.events;
}

function splice<T>(paged: Paged<T>, n: number, removed: number, added: T[]): void {
  const { events } = paged;
  if (!paged.pages && events.length - n <= PAGE * 2) return void events.splice(n, removed, ...added);
  if (!paged.pages) {
    const lists = Array.from({ length: Math.ceil(events.length / PAGE) }, (_, page) => events.slice(page * PAGE, (page + 1) * PAGE));
    paged.pages = { lists, ends: lists.map((list, page) => page * PAGE + list.length) };
    paged.events = lists[0];
  }
  const { lists, ends } = paged.pages;
  const page = pageOf(ends, n);
  const list = lists[page];
  list.splice(n - ends[page] + list.length, removed, ...added);
  for (let later = page; later < ends.length; later++) ends[later] += added.length - removed;
  if (list.length < PAGE * 2) return;
  lists.splice(page + 1, 0, list.splice(PAGE));
  ends.splice(page, 0, ends[page] - lists[page + 1].length);
}

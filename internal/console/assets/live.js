// Keeps a page fresh: fetches it again and changes only the nodes that differ, so
// focus, typed text, open details and scroll positions stay as they are.

const everyMs = 2000;
const patienceMs = 20000;

/**
 * Makes a node look like its newer version.
 * @param {ChildNode} shown
 * @param {ChildNode} next
 */
function patch(shown, next) {
  if (shown.isEqualNode(next)) return;
  // A link that leads elsewhere is another link, and must not inherit the focus.
  if (!(shown instanceof Element && next instanceof Element) || shown.tagName !== next.tagName ||
    ["href", "action"].some((name) => shown.getAttribute(name) !== next.getAttribute(name))) {
    shown.replaceWith(next);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, next);
}

/**
 * @param {ChildNode} node
 * @returns {string} what a row stands for, if it says
 */
function keyOf(node) {
  return (node instanceof Element && node.getAttribute("data-key")) || "";
}

/**
 * Pairs rows by their keys, and other nodes in order.
 * @param {Element} shown
 * @param {Element} next
 */
function patchChildren(shown, next) {
  const unpaired = [...shown.childNodes];
  const pairs = [...next.childNodes].map((node) => {
    const at = unpaired.findIndex((old) => keyOf(old) === keyOf(node));
    return { node, old: at < 0 ? undefined : unpaired.splice(at, 1)[0] };
  });
  for (const node of unpaired) node.remove();
  pairs.forEach(({ node, old }, i) => {
    const place = shown.childNodes[i] ?? null;
    if (place !== old) shown.insertBefore(old ?? node, place);
    if (old) patch(old, node);
  });
}

/**
 * @returns {Promise<HTMLElement | null>} this page's main element as it is now, or
 *   null if there is no answer or the session has ended
 */
async function fetchMain() {
  try {
    const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(patienceMs) });
    if (!response.ok) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  } catch {
    return null;
  }
}

/**
 * Runs until the page says that it will not change again.
 * @param {HTMLElement} main
 * @param {HTMLElement} control holds the checkbox that turns updates off
 * @param {HTMLElement} stale the warning that updates are failing
 */
async function follow(main, control, stale) {
  control.hidden = false;
  while (main.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, everyMs));
    const copying = getSelection()?.type === "Range";
    if (document.hidden || copying || !control.querySelector(":checked")) continue;
    const next = await fetchMain();
    stale.hidden = next !== null;
    const focused = document.activeElement;
    if (next) patch(main, next);
    // A row that moves loses the focus on the way.
    if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
  }
  control.hidden = true;
}

const main = document.querySelector("main");
const control = document.getElementById("live");
const stale = document.getElementById("stale");
if (main && control && stale) await follow(main, control, stale);

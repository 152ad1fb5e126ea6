"use strict";

/**
 * The room's link, or why this address is not one. People paste the result into a shell, so it is
 * rebuilt from checked parts: whoever wrote the address cannot slip a quote or a command into it.
 * @param {Location} address
 * @returns {{link: string} | {problem: string}}
 */
function readLink(address) {
  const query = new URLSearchParams(address.search);
  const fragment = new URLSearchParams(address.hash.slice(1));
  if (!query.has("room")) {
    return { problem: "This address names no room. Ask the host for a link, or share a folder yourself with: selvage host" };
  }
  const parts = [query.getAll("room"), query.getAll("token"), fragment.getAll("k"), fragment.getAll("h")];
  if (parts.some((values) => values.length === 0)) {
    return { problem: "This link is cut short. Ask the host for all of it, including the part after #." };
  }
  const base = address.origin + address.pathname;
  const [room, token, key, hostKey] = parts.map((values) => values.join(" "));
  const isSound =
    /^[\w.~:/[\]-]+$/.test(base) &&
    [room, token].every((text) => /^[\w.~-]+$/.test(text)) &&
    [key, hostKey].every((text) => /^[\w-]{43}$/.test(text));
  if (!isSound) {
    return { problem: "This link is damaged. Ask the host to send it again." };
  }
  return { link: `${base}?room=${room}&token=${token}#k=${key}&h=${hostKey}` };
}

/**
 * @param {Element} code
 * @returns {Promise<boolean>} whether the text reached the clipboard
 */
async function copy(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  } catch {
    // A page served over plain HTTP, as on a LAN, has no clipboard API.
    getSelection()?.selectAllChildren(code);
    return document.execCommand("copy");
  }
}

/** @param {Element} code */
function addCopyButton(code) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    button.textContent = (await copy(code)) ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  code.after(button);
}

const result = readLink(location);
const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
if ("link" in result) {
  notice.hidden = true;
  for (const code of document.querySelectorAll(".command code")) {
    code.textContent = code.textContent.split("LINK").join(result.link);
    addCopyButton(code);
  }
} else {
  notice.textContent = result.problem;
}
// Mending only the part after # does not reload a page by itself.
addEventListener("hashchange", () => location.reload());

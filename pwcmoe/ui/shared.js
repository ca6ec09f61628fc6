// Whatever a user typed reaches the page only through printable and textContent.
export const $ = (id) => document.getElementById(id);
export const STOPPED = "this page's program has stopped; start “pwcmoe ui” again";

export async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? post : {}).catch(() => {
    throw new Error(STOPPED);
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}

// As in display.py: a direction control would reorder the text around it.
export const printable = (text) => text.replace(/\p{Bidi_Control}/gu, "").replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/gu, " ");

export function element(tag, text, ...children) {
  const node = document.createElement(tag);
  node.textContent = printable(text);
  node.append(...children);
  return node;
}

export const bytes = (count) => `${count.toLocaleString("en")} byte${count === 1 ? "" : "s"}`;

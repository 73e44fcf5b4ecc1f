// Requests. The server holds all that matters, so the page shows nothing that it has not confirmed.

const TAB = String(Math.random()).slice(2);

// The server has answered, and says no.
export class Refusal extends Error {}
export class Revoked extends Error {}

export async function request(path, body, signal) {
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers: { "x-tab": TAB }, signal, ...sending });
  if (response.status === 403) throw new Revoked();
  if (response.status === 409) throw new Refusal((await response.json()).error);
  if (response.status > 500) throw new Error("A proxy stands in for the server.");
  if (!response.ok) throw new Refusal("The server could not do that. Its terminal says why.");
  return response.json();
}

// A labelled row's number is negative.
export const fetchItem = (row, more = "") => request(`item/${Math.abs(row)}?${row < 0 ? "labelled&" : ""}${more}`);

export function whyUnreachable(error, state) {
  const kept = "All the answers that it confirmed are kept.";
  if (error.name === "TimeoutError") return `The server is not answering, and may be suspended. ${kept} This page goes on when it does.`;
  if (state?.is_owner !== false) {
    return `The server has stopped, so this page takes no answers. ${kept} To go on, run fieldwise label again, and open the address that it prints.`;
  }
  if (error instanceof Revoked) return "This link has been revoked. Your answers are kept.";
  return `The server has stopped, so this page takes no answers. ${kept} It goes on when the server is started again.`;
}

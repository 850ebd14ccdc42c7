// Answers wait here from the moment they are submitted until the service has taken or refused them.

export class Outbox {
  /** Holds what storage has no room for, and what another tab sent while this one was waiting. */
  #here = new Map();

  /** Each answer has a key of its own, so that two tabs never overwrite each other's. */
  constructor(owner, desk) {
    this.prefix = `judgesvc:outbox:${owner}:${desk}:`;
  }

  /** False if the answer would not outlive this page. */
  add(entry) {
    this.#here.set(entry.id, entry);
    try {
      localStorage.setItem(this.prefix + entry.id, JSON.stringify(entry));
      return true;
    } catch {
      return false;
    }
  }

  remove({ id }) {
    this.#here.delete(id);
    localStorage.removeItem(this.prefix + id);
  }

  get entries() {
    const stored = Object.entries(localStorage)
      .filter(([key]) => key.startsWith(this.prefix))
      .map(([, value]) => JSON.parse(value));
    return [...stored.filter(({ id }) => !this.#here.has(id)), ...this.#here.values()];
  }
}

/** What a store must hold after some changes, worked out in the plainest way. */
export class Model {
  declared = new Map();
  #messages = [];
  #sequences = new Map();

  get bytes() {
    return this.messages().reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  messages() {
    return this.#messages.filter(({ owners }) => owners.length > 0);
  }

  write(changes) {
    for (const { type, message, owner, bytes } of changes) {
      if (type === 'add') this.#add(message);
      else if (type === 'declare') this.declared.set(owner, bytes);
      else if (type === 'remove') this.#release([this.#messages[message.id - 1]], owner);
      else {
        this.declared.delete(owner);
        this.#release(this.#messages, owner);
      }
    }
  }

  read({ bytes }) {
    return bytes;
  }

  highestSequence(producerId) {
    return this.#sequences.get(producerId) ?? -1;
  }

  #add(message) {
    const { id, sequence } = message.producer;
    this.#messages.push({ ...message, id: this.#messages.length + 1 });
    this.#sequences.set(id, Math.max(sequence, this.highestSequence(id)));
  }

  #release(messages, owner) {
    for (const message of messages) message.owners = message.owners.filter((other) => other !== owner);
  }
}

/** A control that stands for one field of a draft's design: it saves what is typed, and shows what others change. */

import { isRefusal, postLast } from "../api.js";
import { complain, Declined, dismissProblems, postAsking } from "../popups.js";

/** @import { StudiesPage } from "./page.js" */

const TYPING_MILLISECONDS = 800;

/** @template {keyof Design} Name */
export class Bound {
  #timer = 0;
  #isSaving = false;
  /** Whether a save has not got through, and is to be tried again. */
  #isOwed = false;

  /**
   * @param {StudiesPage} page
   * @param {Study} study
   * @param {Name} name
   * @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} control
   * @param {{read?: (text: string) => Design[Name], write?: (value: Design[Name]) => string}} [convert]
   */
  constructor(page, study, name, control, convert = {}) {
    this.page = page;
    this.name = name;
    this.control = control;
    this.path = /** @type {const} */ (`studies/${study.id}/design/edit`);
    this.read = convert.read ?? ((text) => /** @type {Design[Name]} */ (text));
    this.write = convert.write ?? ((value) => String(value ?? ""));
    /** @type {Design[Name]} As the server had it when the control last agreed with it. */
    this.seen = study.design[name];
    control.value = this.write(this.seen);
    control.disabled = study.is_joined;
    control.addEventListener("change", () => this.#save());
    control.addEventListener("input", () => {
      clearTimeout(this.#timer);
      if (control.type === "textarea") this.#timer = setTimeout(() => this.#save(), TYPING_MILLISECONDS);
    });
    addEventListener("beforeunload", () => control.isConnected && this.#isChanged && postLast(this.path, this.#edit));
  }

  /** @param {Design} design */
  follow(design) {
    if (this.#isOwed) this.#save();
    if (this.#isSaving || this.#isChanged || this.write(design[this.name]) === this.control.value) return;
    this.seen = design[this.name];
    this.control.value = this.write(this.seen);
  }

  get #isChanged() {
    return this.control.value !== this.write(this.seen);
  }

  get #edit() {
    return { seen: { [this.name]: this.seen }, wanted: { [this.name]: this.read(this.control.value) } };
  }

  async #save() {
    clearTimeout(this.#timer);
    this.#isOwed = false;
    if (!this.#isChanged) return;
    const send = async () => {
      if (!this.control.checkValidity()) throw new RangeError(this.control.validationMessage);
      const edit = this.#edit;
      await postAsking(this.path, edit);
      this.seen = edit.wanted[this.name];
    };
    this.#isSaving = true;
    try {
      await this.page.change(send);
      dismissProblems();
    } catch (error) {
      complain(error);
      const isFinal = isRefusal(error) || error instanceof Declined || error instanceof RangeError;
      this.#isOwed = !isFinal;
      // Typed words stay. Having been told of another's change, the user may save over it.
      if (isFinal) this.seen = /** @type {Design[Name]} */ (this.page.view?.study.design[this.name]);
      if (isFinal && !this.control.type.startsWith("text")) this.control.value = this.write(this.seen);
    } finally {
      this.#isSaving = false;
    }
  }
}

/**
 * A guess at what an act will do, shown until the server answers. The rules live on the server, whose answer replaces
 * the guess. A checkpoint that an act makes has the act's key as its id, so the reader can go on deciding meanwhile.
 */

/** @type {Record<string, ReviewStatus>} */
const STATUS = { sign: "signed", skip: "skipped", reopen: "open" };

/**
 * @param {ReviewView} sent
 * @param {SentAct[]} acts
 */
export function anticipate(sent, acts) {
  /** @type {ReviewView[]} The review before each decision that is on its way, which is what undoing it gives. */
  const before = [];
  return acts.reduce((review, act) => {
    if (act.action === "undo") return before.pop() ?? undone(review);
    const next = after(review, act);
    if (next.undoable !== review.undoable) before.push(review);
    return next;
  }, sent);
}

/**
 * @param {ReviewView} review
 * @returns {ReviewView}
 */
function undone(review) {
  const [last, undoable] = [review.undoable.at(-1), review.undoable.slice(0, -1)];
  if (!last || last.action === "explain") return { ...review, undoable };
  const cards = review.cards.flatMap((card) => {
    if (card.id === last.key)
      return last.checkpoint ? [{ ...card, key: last.cards[0], id: last.checkpoint, decision: null }] : [];
    return [last.cards.includes(card.key) ? { ...card, decision: null } : card];
  });
  return { ...review, cards, undoable };
}

/**
 * @param {ReviewView} review
 * @param {SentAct} act
 * @returns {ReviewView}
 */
function after(review, act) {
  if (act.action in STATUS) {
    return {
      ...review,
      asked: { ...review.asked, status: STATUS[act.action] },
      nothing_else: Boolean(act.nothing_else),
    };
  }
  if (act.action === "stop" && review.activity === "active") return { ...review, activity: "stopped" };
  if (act.action === "measure") {
    const undoable = { key: act.key, action: act.action, title: "", cards: [], checkpoint: null };
    return { ...review, measurements: act.measurements ?? [], undoable: [...review.undoable, undoable] };
  }
  const isNamed = (/** @type {Card} */ card) => card.id !== null && Boolean(act.checkpoints?.includes(card.id));
  const named = review.cards.filter(isNamed);
  if (!named.length && act.action !== "add") return review;
  const [title, checkpoint] = [named[0]?.title ?? act.edit?.finding?.name ?? "", named[0]?.id ?? null];
  const undoable = { key: act.key, action: act.action, title, cards: named.map(({ key }) => key), checkpoint };
  const cards = review.cards.map((card) => (isNamed(card) ? decided(card, act) : card));
  const branch = cards.findIndex((card) => card.id === act.key);
  const changed = cards[branch]?.verdict !== review.cards[branch]?.verdict ? cards[branch].related : [];
  const bearsOn = (/** @type {Card} */ card) => changed.includes(card.finding?.name ?? "");
  const isReplaced = (/** @type {Card} */ card, /** @type {number} */ index) =>
    !review.is_recorded &&
    branch >= 0 &&
    index > branch &&
    !card.decision &&
    (card.kind !== "finding" || bearsOn(card));
  return {
    ...review,
    undoable: [...review.undoable, undoable],
    cards: cards.map((card, index) => (isReplaced(card, index) ? emptied(card) : card)),
  };
}

/**
 * @param {Card} card
 * @param {Verdict} verdict
 */
export function verdictWord(card, verdict) {
  const words = card.kind === "finding" ? { present: "Present", absent: "Absent" } : { present: "Yes", absent: "No" };
  return { ...words, unsure: "Unsure" }[verdict];
}

/**
 * @param {Card} card
 * @param {SentAct} act
 * @returns {Card}
 */
function decided(card, act) {
  const { action, edit = {} } = act;
  if (action === "explain") return { ...card, reason: act.reason ?? null, matters: act.matters ?? null };
  if (action.startsWith("accept"))
    return card.by_reader && card.decision ? card : { ...card, decision: action, is_possible: false };
  if (action === "unsure" && !card.has_verdict) return { ...card, decision: action };

  const own = {
    ...card,
    id: act.key,
    decision: action,
    by_reader: true,
    probability: null,
    disagrees: false,
    is_possible: false,
  };
  if (action === "reject" && !card.has_verdict) return { ...own, struck: !card.struck };
  /** @type {Record<string, Verdict | null | undefined>} */
  const verdicts = {
    reject: card.verdict === "absent" ? "present" : "absent",
    unsure: "unsure",
    correct: edit.verdict,
  };
  const verdict = verdicts[action] ?? card.verdict;
  if (edit.keeps_offer != null)
    return { ...own, offer: null, boxes: [...card.boxes, ...((edit.keeps_offer && card.offer?.boxes) || [])] };
  if (verdict !== card.verdict && !edit.boxes && card.boxes.length && card.authors?.boxes !== "reader") {
    const offer = verdict === "absent" ? null : { boxes: card.boxes, think: "", is_another_lesion: false };
    [own.offer, own.boxes] = [offer, []];
  } else if (edit.boxes && !card.offer?.is_another_lesion) own.offer = null;
  const words = verdict ? verdictWord(card, verdict) : (edit.candidates?.join(", ") ?? edit.answer ?? card.words);
  return { ...own, verdict, words, think: edit.think ?? card.think, boxes: edit.boxes ?? own.boxes };
}

/**
 * @param {Card} card
 * @returns {Card}
 */
function emptied(card) {
  const flags = { is_begun: false, disagrees: false, wrong_side: false };
  return {
    ...card,
    ...flags,
    id: null,
    think: "",
    words: "",
    verdict: null,
    probability: null,
    boxes: [],
    hedges: [],
    conflict: [],
    flaw: null,
    first: null,
  };
}
